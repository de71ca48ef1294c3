import { randomBytes } from 'node:crypto'
import { afterAll, describe, expect, test } from 'vitest'
import { folderWith } from '../support/folders.js'
import { Home, sh } from '../support/hutch.js'

const home = new Home()
const session = await home.open({ dir: folderWith({ 'hello.txt': 'Hello\n', 'src/a.js': '', link: { link: 'src' } }) })
const { commands, files } = session.sandbox
afterAll(() => session.close())

describe('files', () => {
  test('are listed and read with no model and no key', async () => {
    expect(await files.list()).toMatchObject([
      { name: '.git', type: 'directory' },
      { name: 'hello.txt', path: '/workspace/hello.txt', type: 'file', size: 6 },
      { name: 'link', type: 'symlink' },
      { name: 'src', type: 'directory' },
    ])
    expect(await files.read('hello.txt')).toBe('Hello\n')
  })

  test.each(['🤣.txt', 'a b#?%20".txt', 'two\nlines', 'a+b&c=d'])('the name %j is kept', async (name) => {
    await files.write(`/tmp/names/${name}`, name)
    expect((await files.list('/tmp/names')).map((file) => file.name)).toContain(name)
    expect(await files.read(`/tmp/names/${name}`)).toBe(name)
  })

  test.each([0, 256 * 1024, 20 * 1024 * 1024])('%d random bytes come back the same', async (size) => {
    const bytes = randomBytes(size)
    await files.write('/tmp/bytes', bytes)
    expect(bytes.equals(await files.readBytes('/tmp/bytes'))).toBe(true)
  })

  test('errors have a code and name the path', async () => {
    await expect(files.read('nothing')).rejects.toMatchObject({
      code: 'not_found',
      message: expect.stringContaining('nothing'),
    })
    await expect(files.read('src')).rejects.toMatchObject({ code: 'invalid_argument', message: 'src is a folder.' })
    await expect(files.list('/root')).rejects.toMatchObject({ code: 'permission_denied' })
    await expect(files.write('/etc/x', randomBytes(5_000_000))).rejects.toMatchObject({ code: 'permission_denied' })
    await expect(files.read('a\0b')).rejects.toMatchObject({ code: 'invalid_argument' })
  })
})

describe('commands', () => {
  test('take a folder, variables and input, and a non-zero exit is a result', async () => {
    const result = await commands.run('pwd; echo $A; cat /dev/stdin; echo oops >&2; exit 7', {
      cwd: 'src',
      envs: { A: 'b c' },
      stdin: 'in',
    })
    expect(result).toEqual({
      exitCode: 7,
      stdout: '/workspace/src\nb c\nin',
      stderr: 'oops\n',
      truncated: false,
      timedOut: false,
    })
    await expect(commands.run('true', { cwd: 'nowhere' })).rejects.toMatchObject({ code: 'not_found' })
  })

  test('a character split across writes is whole, and a bad byte does not throw', async () => {
    const pieces = []
    const { stdout } = await commands.run(String.raw`printf 'caf\303'; sleep 0.5; printf '\251'`, {
      onStdout: (text) => pieces.push(text),
    })
    expect([stdout, pieces]).toEqual(['café', ['caf', 'é']])
    expect((await commands.run(String.raw`printf '\377'`)).stdout).toBe('\ufffd')
  })

  test('long output keeps its head and tail, and streams whole', async () => {
    let streamed = 0
    const onStdout = (text) => {
      streamed += text.length
    }
    const result = await commands.run('echo START; yes | head -c 8000000; echo END; exit 3', {
      onStdout,
      timeoutMs: 200_000,
    })
    expect(result).toMatchObject({ exitCode: 3, truncated: true })
    expect([result.stdout.slice(0, 6), result.stdout.slice(-4), streamed]).toEqual(['START\n', 'END\n', 8_000_010])
  })

  test('a background process neither holds the result back nor dies', async () => {
    expect(await sh(session, '(sleep 1; echo more; exec sleep 300) & echo started')).toBe('started')
    await expect.poll(() => sh(session, 'pgrep -cf "^sleep 300"; true')).toBe('1')
  })

  test.each(['', 'setsid '])('a timeout ends the whole tree, also under "%s"', async (prefix) => {
    const result = await commands.run(`echo hi; ${prefix}sleep 555 & wait`, { timeoutMs: 4000 })
    expect(result).toMatchObject({ timedOut: true, stdout: 'hi\n' })
    expect(await sh(session, 'pgrep -cf "^sleep 555"; true')).toBe('0')
  })

  test('an abort kills the command', async () => {
    const controller = new AbortController()
    const running = commands.run('echo up; exec sleep 444', {
      signal: controller.signal,
      onStdout: () => controller.abort(),
    })
    await expect(running).rejects.toMatchObject({ code: 'cancelled' })
    await expect.poll(() => sh(session, 'pgrep -cf "^sleep 444"; true')).toBe('0')
  })

  test('many run at once', async () => {
    const numbers = Array.from({ length: 12 }, (_, n) => `${n}`)
    expect(await Promise.all(numbers.map((n) => sh(session, `echo ${n}`)))).toEqual(numbers)
  })
})

test('guests restored from one snapshot have the right clock, and entropy and a name of their own', async () => {
  const others = await Promise.all([home.open(), home.open(), home.open()])
  const seen = await Promise.all(
    others.map(async (other) => {
      const before = Date.now() / 1000
      const [time, random, name] = (await sh(other, 'date +%s; head -c 16 /dev/urandom | base64; uname -n')).split('\n')
      expect(Number(time)).toBeGreaterThan(before - 2)
      expect(Number(time)).toBeLessThan(Date.now() / 1000 + 2)
      await other.close()
      return { random, name }
    }),
  )
  expect(new Set(seen.flatMap(Object.values)).size).toBe(6)
})

test('each sandbox has a disk of its own', async () => {
  await sh(session, 'touch /etc/mine', { user: 'root' })
  await using other = await home.open()
  await expect(other.sandbox.files.read('/etc/mine')).rejects.toMatchObject({ code: 'not_found' })
})
