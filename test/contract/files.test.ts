import { randomBytes } from 'node:crypto'
import { existsSync, mkdirSync, statSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { describe, expect, test } from 'vitest'
import { contentsOf, folderWith, PNG } from '../support/folders.js'
import { sh } from '../support/hutch.js'
import { hasUsers, sharedSandbox } from '../support/target.js'

const sandbox = await sharedSandbox()
const { files } = sandbox
const names = async (path: string, options = {}) => (await files.list(path, options)).map(({ name }) => name)

test.each(['🤣.txt', 'a b#?%20".txt', 'two\nlines', 'a+b&c=d', '-rf'])('the name %j is kept', async (name) => {
  await files.write(`names/${name}`, name)
  expect(await files.list('names')).toMatchObject([{ name, path: `/home/user/names/${name}`, type: 'file' }])
  expect(await files.read(`names/${name}`)).toBe(name)
  expect(await files.remove(`names/${name}`)).toBe(true)
  expect(await names('names')).toEqual([])
})

test("a link that cannot be read, such as a zombie's program, is listed without a target", async () => {
  const parent = await sandbox.commands.start(
    `python3 -c 'import os, time; pid = os.fork() or os._exit(0); os.symlink(f"/proc/{pid}", "/tmp/zombie"); time.sleep(300)'`,
  )
  await sh(sandbox, 'until grep -qs zombie /tmp/zombie/status; do sleep 0.05; done')
  const link = (await files.list('/tmp/zombie')).find(({ name }) => name === 'exe')
  expect([link.type, link.target]).toEqual(['symlink', undefined])
  await parent.kill()
})

test.each([0, 256 * 1024, 20 * 1024 * 1024])('%d random bytes come back the same', async (size) => {
  const bytes = randomBytes(size)
  await files.write('/tmp/bytes', bytes)
  expect(bytes.equals(await files.readBytes('/tmp/bytes'))).toBe(true)
})

test('large files of odd lengths pass at once, to disk and to memory, and one that is given up harms no other', async () => {
  const stop = new AbortController()
  async function* endless() {
    for (let parts = 0; ; parts++) {
      if (parts === 20) stop.abort()
      yield Buffer.alloc(2 ** 20, 1)
    }
  }
  await expect(files.write('/tmp/endless', endless(), { signal: stop.signal })).rejects.toMatchObject({
    code: 'cancelled',
  })
  const roundTrip = async ([path, size]) => {
    const bytes = randomBytes(size)
    await files.write(path, bytes)
    return bytes.equals(await files.readBytes(path))
  }
  const sizes = { '/tmp/odd': 25 * 2 ** 20 + 4097, '/dev/shm/odd': 300_001, '/tmp/over': 8 * 2 ** 20 + 1 }
  expect(await Promise.all(Object.entries(sizes).map(roundTrip))).toEqual([true, true, true])
  expect([await roundTrip(['/dev/shm/odd', 300_001]), await files.exists('/tmp/endless')]).toEqual([true, false])
})

test('text keeps its BOM and line ends', async () => {
  await files.write('bom.txt', '\ufeffa\r\nb\r')
  expect(await files.read('bom.txt')).toBe('\ufeffa\r\nb\r')
})

test('~ is the home, bytes have a buffer of their own, and a deep list passes over closed folders', async () => {
  await files.write('~/tilde', 'abc')
  expect((await files.readBytes('/home/user/tilde')).buffer.byteLength).toBe(3)
  await sh(sandbox, 'mkdir -p deep-list/closed; chmod 0 deep-list/closed; touch deep-list/open')
  expect(await names('deep-list', { depth: 3 })).toEqual(['closed', 'open'])
})

test('streams and blobs are written, and a file is read as a stream', async () => {
  const bytes = randomBytes(700_000)
  await files.write('blob', new Blob([bytes]))
  await files.write('copy', await files.readStream('blob'))
  expect(bytes.equals(await buffer(await files.readStream('copy')))).toBe(true)
  await (await files.readStream('blob')).cancel()
  await expect(files.readStream('nothing')).rejects.toMatchObject({ code: 'not_found' })
})

test('a write that is cut off leaves the old file, and nothing else', async () => {
  await files.write('cut/file', 'old')
  async function* failing() {
    yield randomBytes(300_000)
    await expect.poll(() => names('cut')).toHaveLength(2)
    throw new Error('The source broke.')
  }
  await expect(files.write('cut/file', failing())).rejects.toThrow('The source broke.')
  await expect.poll(() => names('cut')).toEqual(['file'])
  expect(await files.read('cut/file')).toBe('old')
})

test('a write keeps the mode, and goes through symlinks and hard links', async () => {
  await sh(sandbox, 'mkdir kept; cd kept; touch run one; chmod 750 run; ln -s run link; ln one two')
  await files.write('kept/link', 'script')
  await files.write('kept/one', 'both')
  expect(await files.stat('kept/run')).toMatchObject({ mode: 0o750, size: 6, uid: 1000, gid: 1000 })
  expect(await files.stat('kept/link')).toMatchObject({ type: 'symlink', target: 'run' })
  expect(await files.read('kept/two')).toBe('both')
})

test('mkdir, exists, list, move and remove', async () => {
  expect([await files.mkdir('tree/a/b'), await files.mkdir('tree/a/b')]).toEqual([true, false])
  await files.write('tree/a/file', 'x')
  expect([await names('tree'), await names('tree', { depth: 2 })]).toEqual([['a'], ['a', 'b', 'file']])
  expect(Date.now() - Date.parse((await files.stat('tree/a/file')).modifiedAt)).toBeLessThan(120_000)

  await files.move('tree/a', 'tree/new/c')
  await files.move('tree/new', '/dev/shm/elsewhere')
  const paths = ['tree/a', 'tree/new', '/dev/shm/elsewhere/c/file', '/dev/shm/elsewhere/c/file/below']
  expect(await Promise.all(paths.map((path) => files.exists(path)))).toEqual([false, false, true, false])
  expect([await files.remove('/dev/shm/elsewhere'), await files.remove('/dev/shm/elsewhere')]).toEqual([true, false])
})

test('errors have a code and name the path', async () => {
  await sh(sandbox, 'mkdir -p errors/full/x errors/other; mkfifo errors/pipe; touch errors/file')
  for (const [attempt, code, named] of [
    [() => files.read('nothing'), 'not_found', 'nothing'],
    [() => files.stat('nothing'), 'not_found', 'nothing'],
    [() => files.move('nothing', 'else'), 'not_found', 'nothing'],
    [() => files.read('errors'), 'invalid_argument', 'errors is a folder'],
    [() => files.write('errors', ''), 'invalid_argument', 'errors is a folder'],
    [() => files.read('errors/pipe'), 'invalid_argument', 'errors/pipe'],
    [() => files.mkdir('errors/file'), 'conflict', 'errors/file'],
    [() => files.move('errors/other', 'errors/full'), 'conflict', 'errors/full'],
    [() => files.write('/run/hutch/x', randomBytes(5_000_000)), 'permission_denied', '/run/hutch/x'],
    [() => files.read('a\0b'), 'invalid_argument', 'NUL'],
    [() => files.list('errors/file'), 'invalid_argument', 'errors/file is not a folder'],
    [() => files.read('errors/file', { format: 'bytes' }), 'invalid_argument', 'format'],
    [() => files.write('errors/file', '', { append: true }), 'invalid_argument', 'append'],
    [() => files.remove('/'), 'invalid_argument', 'root'],
  ]) {
    await expect(attempt()).rejects.toMatchObject({ code, message: expect.stringContaining(named) })
  }
})

test("root's files need root, where there is one", async () => {
  const asRoot = files.write('/root/note', 'mine', { user: 'root' })
  if (!hasUsers) return expect(asRoot).rejects.toMatchObject({ code: 'unsupported' })
  await asRoot
  await expect(files.read('/root/note')).rejects.toMatchObject({ code: 'permission_denied' })
  expect(await files.read('/root/note', { user: 'root' })).toBe('mine')
})

test('search finds lines', async () => {
  await files.write('found/a.py', 'one\r\nNeedle(1)\r\n')
  await files.write('found/odd\n:name.txt', 'needle\nneedle\n')
  await files.write('found/binary', 'needle\0')
  await files.write('late/a', `pin\n${'x\n'.repeat(100_000)}\0`)
  await files.write('late/b', 'pin')
  expect((await files.search('pin', { path: 'late' })).matches.at(-1).path).toBe('/home/user/late/b')
  expect(await files.search('^needle', { path: 'found', ignoreCase: true, limit: 2 })).toEqual({
    matches: [
      { path: '/home/user/found/a.py', line: 2, text: 'Needle(1)' },
      { path: '/home/user/found/odd\n:name.txt', line: 1, text: 'needle' },
    ],
    truncated: true,
  })
  expect((await files.search('e(1', { path: 'found', literal: true, glob: '*.py' })).matches).toHaveLength(1)
  expect(await files.search('hay', { path: 'found' })).toEqual({ matches: [], truncated: false })
  await expect(files.search('e(1', { path: 'found' })).rejects.toMatchObject({ code: 'invalid_argument' })
  await expect(files.search('x', { path: 'nothing' })).rejects.toMatchObject({ code: 'not_found' })
})

test('watch reports changes, in new folders too, until its folder is gone', async () => {
  await files.write('watched/old', '')
  const seen = []
  const watch = await files.watch('watched', ({ type, path }) => seen.push(`${type} ${path.slice(19)}`), {
    recursive: true,
  })
  const expectAfter = async (change: Promise<unknown>, ...events: string[]) => {
    await change
    await expect.poll(() => seen).toEqual(expect.arrayContaining(events))
  }
  await expectAfter(files.write('watched/old', 'new'), 'write old')
  await expectAfter(sh(sandbox, 'mkdir -p watched/a/b; touch watched/a/b/c'), 'create a', 'create a/b', 'create a/b/c')
  await expectAfter(sh(sandbox, 'echo more >> watched/a/b/c'), 'write a/b/c')
  await expectAfter(files.move('watched/old', 'watched/a/moved'), 'remove old', 'create a/moved')
  await files.remove('watched')
  await watch.done
  expect(seen.filter((event) => event.includes('.part'))).toEqual([])
  expect(seen).toContain('remove a')
  await expect(files.watch('watched', () => {})).rejects.toMatchObject({ code: 'not_found' })
})

describe('folders', () => {
  const project = {
    'a b/🤣\n.txt': 'text',
    'run.sh': { bytes: '#!/bin/sh\necho ran', mode: 0o755 },
    'image.png': PNG,
    'large.bin': randomBytes(65_536 * 3),
    empty: '',
    link: { link: 'run.sh' },
    outside: { link: '/etc' },
  }

  test('go in and come back with their bytes, modes, times and links', async () => {
    const source = folderWith(project)
    mkdirSync(join(source, 'bare'))
    utimesSync(join(source, 'empty'), 1_000_000_000, 1_000_000_000)
    expect(await files.upload(source, 'deep/project')).toMatchObject({ files: 7, leftOut: [] })
    expect(await sh(sandbox, 'deep/project/run.sh; mkfifo deep/project/pipe')).toBe('ran')

    const target = join(folderWith(), 'new/folder')
    expect(await files.download('deep/project', target)).toMatchObject({ files: 7, leftOut: [{ path: 'pipe' }] })
    expect(contentsOf(target)).toEqual(project)
    expect([existsSync(join(target, 'bare')), statSync(join(target, 'empty')).mtimeMs]).toEqual([true, 1e12])
  })

  test('one file goes each way, and a missing one is named', async () => {
    const local = folderWith({ one: 'single' })
    await files.upload(join(local, 'one'), 'single.txt')
    await files.download('single.txt', join(local, 'two'))
    expect(contentsOf(local)).toEqual({ one: 'single', two: 'single' })
    await expect(files.upload(join(local, 'absent'), 'x')).rejects.toMatchObject({ code: 'not_found' })
    await expect(files.download('absent', local)).rejects.toMatchObject({ code: 'not_found' })
    await expect(files.download('single.txt', join(local, 'three'), { maxBytes: 3 })).rejects.toMatchObject({
      code: 'limit_exceeded',
    })
    expect(Object.keys(contentsOf(local))).toEqual(['one', 'two'])
  })

  test('a second download does not write through the links of the first', async () => {
    const [target, victim] = [folderWith(), folderWith({ file: 'safe' })]
    await sh(sandbox, `mkdir trap; ln -s ${victim}/file trap/a; ln -s ${victim} trap/b`)
    await files.download('trap', target)
    await sh(sandbox, 'cd trap; rm a b; echo hit > a; mkdir b; echo hit > b/file')
    await expect(files.download('trap', target)).rejects.toMatchObject({ code: 'unsafe_path' })
    expect([contentsOf(victim), contentsOf(target).a]).toEqual([{ file: 'safe' }, 'hit\n'])
  })
})
