import { execFileSync } from 'node:child_process'
import { existsSync, readdirSync } from 'node:fs'
import { basename, join } from 'node:path'
import { Sandbox } from 'hutch'
import { expect, test } from 'vitest'
import { cacheFolder } from '../../src/protocol/home.js'
import { baseRecipe } from '../../src/templates/base.js'
import { ImageCache } from '../../src/templates/image-cache.js'
import { runtimeRecipe } from '../../src/templates/runtime.js'
import { folderWith, put } from '../support/folders.js'
import { Home, ROOT, sh } from '../support/hutch.js'
import { SLOW } from '../support/slow.js'

test('prune frees what is not in use, says how much, and harms no sandbox', SLOW, async () => {
  const stale = 'runtime-0123456789abcdef'
  const foreign = 'notes-0123456789abcdef/mine.txt'
  const cache = folderWith({
    [`${stale}/root.tar`]: Buffer.alloc(3_000_000, 1),
    [`${stale}.lock`]: '',
    [foreign]: 'keep',
  })
  const shared = new ImageCache(cacheFolder(process.env))
  for (const recipe of [baseRecipe, runtimeRecipe(shared, join(ROOT, 'dist/agent'))]) {
    const { folder } = await shared.open(recipe)
    execFileSync('cp', ['-a', folder, cache])
    put(cache, { [`${basename(folder)}.lock`]: '' })
  }
  const home = new Home({ HUTCH_CACHE: cache })
  home.configure('pool: { size: 0 }')
  const prune = async (...flags: string[]) => JSON.parse((await home.cli(['prune', '--json', ...flags])).stdout)
  const usedBytes = () => Number.parseInt(`${execFileSync('du', ['-scB1', cache, home.folder])}`.split('\n').at(-2), 10)
  const trees = () => readdirSync(join(cache, 'trees')).filter((name) => !name.endsWith('.lock'))

  const sandbox = await Sandbox.create({ clientEnv: home.env, backend: 'namespace', onProgress() {} })
  put(home.folder, { 'manifests/known': '{}' })
  const hasManifests = () => existsSync(join(home.folder, 'manifests'))
  expect((await home.cli(['prune'])).stdout).toBe(`2.9 MiB  image ${stale}\nFreed 2.9 MiB.\n`)
  expect(hasManifests()).toBe(true)
  await prune('--all')
  expect(hasManifests()).toBe(false)
  expect([trees().length, await sh(sandbox, 'git --version | head -c 3')]).toEqual([2, 'git'])

  await sandbox.kill()
  const before = usedBytes()
  const { freedBytes } = await prune('--all')
  expect(freedBytes / (before - usedBytes())).toBeCloseTo(1, 1)
  expect([trees(), readdirSync(join(home.folder, 'templates')), existsSync(join(cache, foreign))]).toEqual([
    [],
    [],
    true,
  ])
})
