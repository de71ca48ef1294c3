import { describe, expect, test } from 'vitest'
import { PNG } from '../support/folders.js'
import { sharedSandbox } from '../support/target.js'

const sandbox = await sharedSandbox({ envs: { GREETING: 'hello' } })

describe.each([
  {
    language: 'python',
    set: 'import os\nx = 20',
    show: 'print(x + 1, os.environ["GREETING"])',
    fail: 'def f():\n  raise ValueError("bad")\nf()',
    error: { name: 'ValueError', value: 'bad', traceback: expect.stringMatching(/line 3.*line 2, in f/s) },
    spin: 'print("in")\nwhile True: pass',
    interrupted: 'KeyboardInterrupt',
    exit: 'import os; os._exit(3)',
  },
  {
    language: 'javascript',
    set: 'import { env } from "node:process"\nconst x = await Promise.resolve(20)',
    show: 'console.log(x + 1, env.GREETING)',
    fail: 'function f() {\n  throw new TypeError("bad")\n}\nf()',
    error: { name: 'TypeError', value: 'bad', traceback: expect.stringMatching(/at f .*:2:/) },
    spin: 'await null; console.log("in"); while (true) {}',
    interrupted: 'Interrupted',
    exit: 'process.exit(3)',
  },
  {
    language: 'typescript',
    set: 'enum N { X = 20 }\nconst x: number = N.X',
    show: 'console.log((x as number) + 1, process.env.GREETING!)',
    fail: 'interface A {}\nthrow new RangeError("bad")',
    error: { name: 'RangeError', value: 'bad', traceback: expect.stringContaining(':2:') },
    spin: 'console.log("in"); await new Promise<never>(() => {})',
    interrupted: 'Interrupted',
    exit: 'process.exit(3)',
  },
  {
    language: 'bash',
    set: 'x=20',
    show: 'echo $((x + 1)) $GREETING',
    fail: 'f() { return 9; }\nf',
    error: { name: 'ExitCode', value: '9' },
    spin: 'echo in; while :; do sleep 100; done',
    interrupted: 'Interrupted',
    exit: 'exit 3',
  },
])('$language', ({ language, set, show, fail, error, spin, interrupted, exit }) => {
  const run = (code: string, options = {}) => sandbox.runCode(code, { language, ...options })
  const expectState = async () => expect(await run(show)).toMatchObject({ stdout: '21 hello\n', error: undefined })

  test('keeps its state, also over an error', async () => {
    await run(set)
    await expectState()
    expect((await run(fail)).error).toMatchObject(error)
    await expectState()
  })

  test('streams its output, and keeps its state over an interrupt, a timeout and an abort', async () => {
    expect((await run(spin, { onStdout: () => sandbox.interruptCode(language) })).error.name).toBe(interrupted)
    expect(await run(spin, { timeoutMs: 1500 })).toMatchObject({ timedOut: true, error: { name: 'TimeoutError' } })
    const controller = new AbortController()
    await expect(run(spin, { signal: controller.signal, onStdout: () => controller.abort() })).rejects.toMatchObject({
      code: 'cancelled',
    })
    await expectState()
  })

  test('says so when its interpreter exits, and then starts afresh', async () => {
    expect((await run(exit)).error).toMatchObject({ name: 'ContextLost', value: expect.stringContaining('code 3') })
    await run(set)
    await expectState()
  })
})

test('the last expression is the value, apart from what is printed', async () => {
  expect(await sandbox.runCode('import sys\nprint("a\\nb")\nprint("é", end="", file=sys.stderr)\n1 + 1')).toEqual({
    text: '2',
    results: [{ isMainResult: true, text: '2', data: { 'text/plain': '2' } }],
    error: undefined,
    stdout: 'a\nb\n',
    stderr: 'é',
    logs: { stdout: ['a\n', 'b\n'], stderr: ['é'] },
    truncated: false,
    timedOut: false,
  })
  expect(await sandbox.runCode('None')).toMatchObject({ text: undefined, results: [] })
  expect((await sandbox.runCode('({ a: [1] })', { language: 'js' })).results).toMatchObject([{ json: { a: [1] } }])
  expect((await sandbox.runCode('def (')).error.name).toBe('SyntaxError')
})

test('images and tables come back as rich results', async () => {
  await sandbox.files.write('dot.png', PNG)
  const streamed = []
  const { results } = await sandbox.runCode(
    `from IPython.display import Image, display
display(Image("dot.png"))
class Table:
    def _repr_html_(self): return "<table>" + "x" * 3_000_000
Table()`,
    { onResult: (result) => streamed.push(result) },
  )
  expect(Buffer.from(results[0].png, 'base64')).toEqual(PNG)
  expect([results[0].isMainResult, results[1].isMainResult, results[1].html.length]).toEqual([false, true, 3_000_007])
  expect(streamed).toHaveLength(2)
})

test('a result over the limit is an error, and the context goes on', async () => {
  expect((await sandbox.runCode('big = "x" * 17_000_000; big')).error.name).toBe('ResultTooLarge')
  expect((await sandbox.runCode('len(big)')).text).toBe('17000000')
})

test('cells that are sent together run in turn', async () => {
  await sandbox.runCode('import time; n = 0')
  const cells = Array.from({ length: 4 }, () => sandbox.runCode('m = n; time.sleep(0.05); n = m + 1; n'))
  expect((await Promise.all(cells)).map(({ text }) => text).sort()).toEqual(['1', '2', '3', '4'])
})

test('contexts are apart, and can be listed, restarted and removed', async () => {
  const context = await sandbox.createCodeContext({ language: 'bash', cwd: '/tmp' })
  const own = async (code: string) => (await sandbox.runCode(code, { context })).stdout
  expect(await own('echo "[$x] $PWD"; x=own; cd /')).toBe('[] /tmp\n')
  expect(await own('echo "[$x] $PWD"')).toBe('[own] /\n')
  expect(await sandbox.listCodeContexts()).toContainEqual({ id: context.id, language: 'bash', cwd: '/tmp' })

  await sandbox.restartCodeContext(context)
  expect(await own('echo "[$x] $PWD"')).toBe('[] /tmp\n')
  await sandbox.removeCodeContext(context.id)
  expect(await sandbox.listCodeContexts()).not.toContainEqual(context)
  await expect(own('true')).rejects.toMatchObject({ code: 'not_found' })
})

test('a language or folder that is not there is refused', async () => {
  await expect(sandbox.runCode('1', { language: 'cobol' })).rejects.toMatchObject({ code: 'invalid_argument' })
  await expect(sandbox.createCodeContext({ cwd: '/nowhere' })).rejects.toMatchObject({ code: 'not_found' })
})
