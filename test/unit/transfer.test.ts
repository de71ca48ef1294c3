// A download, against a guest that sends whatever it likes.
import { execFileSync } from 'node:child_process'
import { linkSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { TransferWriter } from '../../src/protocol/transfer-writer.js'
import { contentsOf, folderWith, put } from '../support/folders.js'

const folder = (path: string) => ({ type: 'directory', path, mode: 0o755 })
const file = (path: string, more = false) => ({ type: 'file', path, mode: 0o6644, mtimeMs: 0, more })
const link = (path: string, target: string) => ({ type: 'symlink', path, target })

function download(target: string, heads: object[]) {
  using writer = new TransferWriter(target)
  for (const head of heads) writer.add({ head, body: Buffer.from('hit') })
  return writer.finish()
}

test.each([
  ['a parent', [folder(''), file('../outside/file')]],
  ['an absolute path', [folder(''), file('/file')]],
  ['a link that it made', [folder(''), link('a', '../outside'), file('a/file')]],
  ['a link that it then calls a folder', [folder(''), link('a', '../outside'), folder('a'), file('a/file')]],
  ['a second root', [folder(''), file('')]],
  ['no root', [file('a')]],
])('a path through %s is refused', (_, heads) => {
  const root = folderWith({ 'outside/file': 'safe' })
  expect(() => download(join(root, 'target'), heads)).toThrow(expect.objectContaining({ code: 'unsafe_path' }))
  expect(contentsOf(join(root, 'outside'))).toEqual({ file: 'safe' })
})

test('a file replaces a hard link, loses its set-user-id bit, and is dropped if it is cut off', () => {
  const root = folderWith({ outside: 'safe', 'target/cut': 'old' })
  linkSync(join(root, 'outside'), join(root, 'target/a'))
  expect(() => download(join(root, 'target'), [folder(''), file('a'), file('cut', true)])).toThrow('cut off')
  expect(contentsOf(root)).toEqual({ outside: 'safe', 'target/a': 'hit', 'target/cut': 'old' })
})

test('a pipe, a folder or a link that was named is not replaced, and a private file stays private', () => {
  const root = folderWith({ 'folder/a': '', link: { link: 'secret' }, secret: { bytes: '', mode: 0o600 } })
  execFileSync('mkfifo', [join(root, 'pipe')])
  for (const name of ['pipe', 'folder', 'link'])
    expect(() => download(join(root, name), [file('')])).toThrow('not replaced')
  download(root, [folder(''), file('secret')])
  expect([readdirSync(root).length, statSync(join(root, 'secret')).mode & 0o777]).toEqual([4, 0o600])
})

test('no series of packets writes outside the target', () => {
  const path = fc
    .array(fc.constantFrom('a', 'a', 'b', 'old', 'file', '..', '.', ''), { maxLength: 3 })
    .map((parts) => parts.join('/'))
  const target = fc.constantFrom('..', '../outside', '../outside/file', '.', 'a')
  const head = fc.oneof(
    path.map(folder),
    path.map(file),
    fc.tuple(path, target).map(([at, to]) => link(at, to)),
  )
  fc.assert(
    fc.property(fc.array(head, { maxLength: 12 }), (heads) => {
      const root = folderWith({ 'outside/file': 'safe' })
      put(root, { 'target/old': { link: '../outside' } })
      // Each refusal is passed over, so that the later packets are tried too.
      using writer = new TransferWriter(join(root, 'target'))
      for (const head of [folder(''), ...heads]) {
        try {
          writer.add({ head, body: Buffer.from('hit') })
        } catch {}
      }
      expect(Object.entries(contentsOf(root)).filter(([name]) => !name.startsWith('target/'))).toEqual([
        ['outside/file', 'safe'],
      ])
    }),
    { numRuns: 300 },
  )
})
