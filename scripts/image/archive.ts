// Builds the Containerfile with Hutch's own builder, which needs neither Docker nor a registry.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { baseRecipe } from '../../src/templates/base.js'
import { ImageCache } from '../../src/templates/image-cache.js'
import { runProgram } from '../../src/templates/programs.js'
import { systemRecipe } from '../../src/templates/runtime.js'
import { CACHE, ROOT, WORKSHOP } from './places.js'

/** The builder has a home and a cache of its own, so that your own daemon sees none of its gigabytes. */
const HUTCH_HOME = join(WORKSHOP, 'home')
const HUTCH_CACHE = join(WORKSHOP, 'cache')

/** Enough for the steps of one build. */
const CONFIG = 'pool: { size: 0 }\nsaved: { maxMiB: 4096 }\n'

/** Writes an OCI archive of the image `hutch:latest`. */
export async function buildArchive(context: string, archive: string): Promise<void> {
  for (const folder of [HUTCH_HOME, HUTCH_CACHE]) mkdirSync(folder, { recursive: true, mode: 0o700 })
  writeFileSync(join(HUTCH_HOME, 'config.yaml'), CONFIG)
  writeFileSync(join(context, 'template.yaml'), 'name: hutch\nstart: false\n')
  for (const recipe of [systemRecipe(), baseRecipe]) {
    const { folder } = await new ImageCache(CACHE).open(recipe)
    if (!existsSync(join(HUTCH_CACHE, basename(folder)))) await runProgram('cp', ['-al', folder, HUTCH_CACHE])
  }
  const backend = ['--backend', 'namespace']
  try {
    await hutch('doctor', '--fix', ...backend)
    await hutch(
      'template',
      'build',
      context,
      '-f',
      join(context, 'Containerfile'),
      '--build-arg',
      'BASE=base',
      ...backend,
    )
    rmSync(archive, { force: true })
    await hutch('template', 'export', 'hutch', archive)
  } finally {
    await hutch('stop')
    // Each export leaves a copy of the whole image.
    for (const name of readdirSync(HUTCH_CACHE))
      if (name.startsWith('image-')) rmSync(join(HUTCH_CACHE, name), { recursive: true })
  }
}

async function hutch(...args: string[]): Promise<void> {
  const env = { ...process.env, HUTCH_HOME, HUTCH_CACHE, HUTCH_URL: undefined, HUTCH_API_KEY: undefined }
  const child = spawn(process.execPath, [join(ROOT, 'dist/cli.js'), ...args], { env, stdio: ['inherit', 2, 2] })
  const [code] = await once(child, 'exit')
  if (code !== 0) throw new Error(`"hutch ${args.join(' ')}" failed.`)
}
