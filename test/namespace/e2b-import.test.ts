// `hutch/e2b`, in a program that has no variable of E2B's and no served daemon.
import { expect, test } from 'vitest'
import { CLI, Home, ROOT, succeeds, urlOf } from '../support/hutch.js'
import { NEWER_NODE } from '../support/newer-node.js'
import { SLOW } from '../support/slow.js'

const home = new Home()
home.configure('sandbox: { backend: namespace }')

const PROGRAM = `import { E2B, Sandbox, FileNotFoundError, TemplateBase } from 'hutch/e2b'
import { Sandbox as Interpreter } from 'hutch/e2b/code-interpreter'
const made = await Interpreter.create('base', { requestTimeoutMs: 200_000 })
await made.runCode('echo 42 > answer', { language: 'bash' })
const { files } = await new E2B({ apiKey: undefined }).Sandbox.connect(made.sandboxId)
await TemplateBase.getTags('base')
const signed = await fetch(await made.downloadUrl('answer'))
console.log((await signed.text()).trim(), await files.read('missing').catch((error) => error instanceof FileNotFoundError))
await Sandbox.kill(made.sandboxId)`

const run = (place: Home) => place.spawn(NEWER_NODE, ['--input-type=module', '-e', PROGRAM], { cwd: ROOT }).done
const keys = async () => JSON.parse(await succeeds(home.cli(['keys', 'list', '--json'])))

test('the variables are not printed for a daemon that has no port, and no key is made', async () => {
  expect(await home.cli(['e2b', 'env'])).toMatchObject({ stdout: '', stderr: expect.stringContaining('hutch serve') })
  expect(await keys()).toEqual([])
})

test('a changed import is enough, the program ends by itself, and its key is kept for the next', async () => {
  expect([await succeeds(run(home)), await succeeds(run(home))]).toEqual(['42 true\n', '42 true\n'])
  expect(await keys()).toMatchObject([{ name: 'hutch/e2b' }])
})

test('it follows HUTCH_URL', SLOW, async () => {
  const HUTCH_URL = await urlOf(home.spawn(process.execPath, [CLI, 'serve', '--port', '0']))
  const remote = new Home({ HUTCH_URL, HUTCH_API_KEY: (await succeeds(home.cli(['keys', 'create']))).trim() })
  expect([await succeeds(run(remote)), remote.daemons]).toEqual(['42 true\n', []])
})
