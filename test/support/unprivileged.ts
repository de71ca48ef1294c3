// Where the tests run as root, this makes a place for a daemon that runs as nobody, with its own copy of the images.
import { execFileSync } from 'node:child_process'
import { chmodSync, mkdirSync, mkdtempSync, writeFileSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { cacheFolder } from '../../src/protocol/home.js'
import { baseRecipe } from '../../src/templates/base.js'
import { ImageCache } from '../../src/templates/image-cache.js'
import { runtimeRecipe } from '../../src/templates/runtime.js'

export default async function setUp(project) {
  if (process.getuid() !== 0) return undefined
  const stage = mkdtempSync(join(tmpdir(), 'hutch-nobody-'))
  chmodSync(stage, 0o755)
  for (const name of ['cache', 'checkout']) mkdirSync(join(stage, name))
  writeFileSync(join(stage, 'node'), '')
  writeFileSync(join(stage, 'subids'), project.name === 'namespace' ? 'nobody:1000000:65536\n' : '')

  const cache = new ImageCache(cacheFolder(process.env))
  for (const recipe of [baseRecipe, runtimeRecipe(cache, join(project.config.root, 'dist/agent'))]) {
    execFileSync('cp', ['-a', (await cache.open(recipe)).folder, join(stage, 'cache')])
  }
  execFileSync('chown', ['-R', 'nobody:', join(stage, 'cache')])
  project.provide('stage', stage)
  return () => rm(stage, { recursive: true })
}
