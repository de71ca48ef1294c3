// Layers from strangers. What comes of them is unpacked with the real tar, which would follow any way out that was left.
import { execFileSync } from 'node:child_process'
import { mkdirSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { rootRecipe } from '../../src/templates/files/root.js'
import { contentOf } from '../../src/templates/files/spool.js'
import { readTar } from '../../src/templates/files/tar.js'
import { Tree } from '../../src/templates/files/tree.js'
import { ROOT_ARCHIVE } from '../../src/templates/manifest.js'
import { applyLayer } from '../../src/templates/oci/image.js'
import { hostRegistry, parseReference } from '../../src/templates/oci/reference.js'
import { contentsOf, folderWith } from '../support/folders.js'
import { tarOf } from '../support/images.js'

const job = { signal: new AbortController().signal, onProgress() {} }

async function unpack(layers: Buffer[], root = folderWith()): Promise<string> {
  const out = folderWith()
  const recipe = rootRecipe('', '', async (spool) => {
    const tree = new Tree()
    for (const layer of layers) applyLayer(tree, await readTar(contentOf(layer), spool, 'The layer', job.signal))
    return tree
  })
  await recipe.build({ out, scratch: out }, job)
  // With -P it takes every name and link at its word.
  execFileSync('tar', ['-xPf', join(out, ROOT_ARCHIVE), '--no-same-owner', '-C', root])
  return root
}

async function filesOf(...layers) {
  const { 'etc/hosts': _, 'etc/resolv.conf': __, ...rest } = contentsOf(await unpack(layers.map(tarOf)))
  return rest
}

test('a whiteout removes from lower layers only, and an opaque one empties its folder', async () => {
  const lower = { 'a/gone': '1', 'a/kept': '2', 'b/old': '3', 'c/deep/old': '4', again: 'old' }
  const upper = { 'a/.wh.gone': '', 'b/new': '5', 'b/.wh..wh..opq': '', '.wh.c': '', again: 'new', '.wh.again': '' }
  expect(await filesOf(lower, upper)).toEqual({ 'a/kept': '2', 'b/new': '5', again: 'new' })
})

test("a layer writes through the image's own symlinks, and may change what kind of thing a path is", async () => {
  const lower = { 'usr/lib': null, lib: { link: '/usr/lib' }, 'folder/a': '', file: '' }
  expect(await filesOf(lower, { 'lib/a.so': 'a', folder: 'now a file', file: null, 'file/b': 'b' })).toEqual({
    lib: { link: '/usr/lib' },
    'usr/lib/a.so': 'a',
    folder: 'now a file',
    'file/b': 'b',
  })
})

test('hard links, set-user-id bits and long names are kept', async () => {
  const long = `${'é'.repeat(100)}/${'b'.repeat(255)}`
  const root = await unpack([tarOf({ [long]: { bytes: 'x', mode: 0o4755 } }), tarOf({ other: { hard: long } })])
  const [first, second] = [long, 'other'].map((path) => statSync(join(root, path)))
  expect([first.ino, first.mode & 0o7777]).toEqual([second.ino, 0o4755])
})

test.each([
  [{ '../escape': '' }, 'leads outside the image'],
  [{ 'a/../../escape': '' }, 'leads outside the image'],
  [{ a: { hard: '../../etc/passwd' } }, 'leads outside the image'],
  [{ a: { hard: '/etc/passwd' } }, 'is a hard link to no file of the image'],
  [{ a: { link: 'b' }, b: { link: 'a' }, 'a/c': '' }, 'is behind a loop of symlinks'],
  [{ a: '', 'a/b': '' }, 'is under a file'],
  [{ [`${'a/'.repeat(2000)}b`]: '' }, 'has too long a path'],
])('an entry is refused by name: %#', async (entries, problem) => {
  await expect(filesOf(entries)).rejects.toMatchObject({
    code: 'unsafe_path',
    message: expect.stringContaining(problem),
  })
})

test('no entries, in any order, land outside the image', async () => {
  const outside = folderWith({ 'a/victim': 'safe', victim: 'safe' })
  const part = fc.constantFrom('a', 'b', 'victim', 'dev', '.', '.wh.a', '.wh.victim', '.wh..wh..opq', '.wh...')
  const path = fc.array(part, { minLength: 1, maxLength: 3 }).map((parts) => parts.join('/'))
  const target = fc.oneof(path, fc.constantFrom('..', '../..', '../a', '../victim', outside, `${outside}/victim`))
  const entry = fc.oneof(fc.constantFrom('evil', null), fc.record({ link: target }), fc.record({ hard: path }))
  const layer = fc.array(
    fc.tuple(
      fc.oneof(
        path,
        path.map((rest) => `${outside}/${rest}`),
      ),
      entry,
    ),
    { maxLength: 4 },
  )
  let unpacked = 0
  await fc.assert(
    fc.asyncProperty(fc.array(layer, { maxLength: 3 }), async (layers) => {
      const root = join(outside, 'root')
      mkdirSync(root)
      await unpack(layers.map(tarOf), root).then(
        () => unpacked++,
        (error) => expect(error.code).toBe('unsafe_path'),
      )
      execFileSync('rm', ['-rf', root])
      expect([contentsOf(outside), readdirSync(outside)]).toEqual([
        { 'a/victim': 'safe', victim: 'safe' },
        ['a', 'victim'],
      ])
    }),
    { numRuns: 150 },
  )
  expect(unpacked).toBeGreaterThan(50)
})

test.each([
  ['cut off', tarOf({ a: 'x'.repeat(5000) }).subarray(0, 2048), 'is damaged'],
  ['cut off inside gzip', gzipSync(tarOf({ a: 'x'.repeat(5000) })).subarray(0, 60), 'is damaged'],
  ['no archive', Buffer.from('<html>'.repeat(200)), 'is damaged'],
  ['in zstd', Buffer.from('28b52ffd0000', 'hex'), 'is compressed with zstd'],
])('a layer that is %s is refused', async (_, bytes, problem) => {
  await expect(unpack([bytes])).rejects.toThrow(`The layer ${problem}`)
})

test('the name of an image gives its registry, its repository and its version', () => {
  const digest = `sha256:${'0'.repeat(64)}`
  const partsOf = (name: string, usual = 'usual.test') => Object.values(parseReference(name, () => usual))
  expect(partsOf('node:22-slim')).toEqual(['usual.test', 'library/node', '22-slim'])
  expect(partsOf('node', 'mirror.test/hub')).toEqual(['mirror.test', 'hub/node', 'latest'])
  expect(partsOf('team/app')).toEqual(['usual.test', 'team/app', 'latest'])
  expect(partsOf(`localhost:5000/a/b:1@${digest}`)).toEqual(['localhost:5000', 'a/b', digest])
  for (const name of ['Node', 'a.test/../b', 'a.test/b?c', 'a@sha256:0', 'u:p@a.test/b'])
    expect(() => partsOf(name)).toThrow('is not the name of an image')
  expect(() => partsOf('node', '')).toThrow('names no registry')
})

test("a name with no registry is looked for where the host's Docker or Podman would look", () => {
  const podman = { 'containers/registries.conf': '# a\nunqualified-search-registries = ["podman.test", "b"]' }
  const docker = { 'docker/daemon.json': '{ "registry-mirrors": ["https://docker.test/"] }' }
  expect([{}, podman, { ...podman, ...docker }].map((files) => hostRegistry(folderWith(files)))).toEqual([
    undefined,
    'podman.test',
    'docker.test',
  ])
})
