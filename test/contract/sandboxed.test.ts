import { Sandbox, sandboxed } from 'hutch'
import { expect, test } from 'vitest'
import { backend, connection, SLOW_ON_VM, sharedSandbox } from '../support/target.js'

const sandbox = await sharedSandbox()
const count = async () => (await Sandbox.list(connection)).length

test('a function runs in a sandbox of its own, which is then gone', async () => {
  const printed = []
  const where = sandboxed(
    async (suffix: string) => {
      console.log('x'.repeat(200_000))
      return (await import('node:os')).userInfo().username + process.env.SEPARATOR + suffix
    },
    { ...connection, backend, envs: { SEPARATOR: '/' }, onStdout: (text) => printed.push(text) },
  )
  expect([await where('x'), printed.join('').length, await count()]).toEqual(['user/x', 200_001, 1])
})

test('arguments and results are structured clones', async () => {
  const value = {
    map: new Map([[1n, new Set([/a/g])]]),
    date: new Date(5),
    bytes: Uint8Array.of(0, 255),
    none: undefined,
  }
  Object.assign(value, { self: value })
  expect(await sandboxed((...args) => args, { sandbox })(value, Number.NaN)).toEqual([value, Number.NaN])
  expect(await sandbox.files.list()).not.toContainEqual(
    expect.objectContaining({ name: expect.stringMatching(/cjs$/) }),
  )
})

test('a typed array has a buffer of its own, each way', SLOW_ON_VM, async () => {
  const [there, back] = await sandboxed((bytes) => [bytes.buffer.byteLength, bytes], { sandbox })(new Uint8Array(4))
  expect([there, back.buffer.byteLength]).toEqual([4, 4])
})

test('an error keeps its class, name, message, fields and stack', SLOW_ON_VM, async () => {
  const failing = sandboxed(
    function outer() {
      throw Object.assign(new RangeError('too \x1b[2Jfar', { cause: 'why' }), { name: 'Custom', code: 7, skipped() {} })
    },
    { sandbox },
  )
  const error = await failing().catch((thrown) => thrown)
  expect(error).toBeInstanceOf(RangeError)
  expect(error).toMatchObject({ name: 'Custom', message: 'too far', code: 7, cause: 'why' })
  expect(error.stack).toMatch(/at (Proxy\.)?outer .*\.sandboxed-/)
})

test('an outer variable gives an error that explains it', SLOW_ON_VM, async () => {
  const path = 'outer'
  await expect(sandboxed(() => new Promise(() => setTimeout(() => path.length)), { sandbox })()).rejects.toMatchObject({
    code: 'invalid_argument',
    message: expect.stringMatching(/"path" is not defined in the sandbox.*outer variables/),
  })
})

test('what cannot be sent, or does not end, is named', SLOW_ON_VM, async () => {
  const refusal = (code: string, text: string) => ({ code, message: expect.stringContaining(text) })
  expect(() => sandboxed(Math.max)).toThrow('bound or native')
  await expect(sandboxed((f) => f, { sandbox })(() => {})).rejects.toMatchObject(
    refusal('invalid_argument', 'arguments'),
  )
  await expect(sandboxed(() => Symbol(), { sandbox })()).rejects.toMatchObject(refusal('invalid_argument', 'result'))
  await expect(sandboxed(() => process.exit(4), { sandbox })()).rejects.toMatchObject(refusal('io_error', 'code 4'))
  const endless = sandboxed(() => new Promise(() => setInterval(() => {}, 1000)), { sandbox, timeoutMs: 500 })
  await expect(endless()).rejects.toMatchObject({ code: 'timeout' })
})

test('keepAlive keeps one sandbox between calls, and replaces it if it has gone', SLOW_ON_VM, async () => {
  const hostname = sandboxed(() => require('node:os').hostname(), { ...connection, backend, keepAlive: true })
  const [first, second] = await Promise.all([hostname(), hostname()])
  expect([second, await count()]).toEqual([first, 2])
  await Sandbox.kill(first, connection)
  expect(await hostname()).not.toBe(first)
  await hostname.close()
  expect(await count()).toBe(1)
})

test('it decorates a method, in both kinds of decorator, and explains `this`', SLOW_ON_VM, async () => {
  class Maths {
    factor = 3
    @sandboxed({ sandbox })
    async double(n: number) {
      return [n * 2, process.cwd()]
    }
    async scale(n: number) {
      return n * this.factor
    }
  }
  const descriptor = Object.getOwnPropertyDescriptor(Maths.prototype, 'scale')
  Object.defineProperty(Maths.prototype, 'scale', sandboxed({ sandbox })(Maths.prototype, 'scale', descriptor))
  expect(await new Maths().double(4)).toEqual([8, '/home/user'])
  await expect(new Maths().scale(4)).rejects.toThrow('"this" is not defined in the sandbox')
})
