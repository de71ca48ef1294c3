// The tools in a model loop of one's own. The loops are the examples, which `npm run check` holds to the vendors' types.
import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { buildSync } from 'esbuild'
import { openToolkit, Sandbox } from 'hutch'
import { expect, test } from 'vitest'
import { folderWith, PNG } from '../support/folders.js'
import { reach } from '../support/ghosts.js'
import { Home, ROOT, succeeds } from '../support/hutch.js'
import { Provider } from '../support/provider.js'

const provider = await Provider.start()
const home = new Home(provider.variables)
home.configure('sandbox: { backend: namespace }\npool: { size: 0 }')
const project = folderWith({ 'node_modules/.keep': '' })
symlinkSync(ROOT, join(project, 'node_modules/hutch'))
for (const name of ['@ai-sdk', '@anthropic-ai', 'ai', 'openai'])
  symlinkSync(join(ROOT, 'node_modules', name), join(project, 'node_modules', name))

const base64 = PNG.toString('base64')
const dataUrl = `data:image/png;base64,${base64}`

test.each([
  ['anthropic', { type: 'image', source: { type: 'base64', media_type: 'image/png', data: base64 } }],
  ['openai-chat', { type: 'image_url', image_url: { url: dataUrl } }],
  ['openai-responses', { type: 'input_image', image_url: dataUrl }],
  ['ai', { type: 'input_image', image_url: dataUrl }],
])('through %s, a model gets results, errors and images', async (name, image) => {
  const outfile = join(project, `${name}.mjs`)
  buildSync({
    entryPoints: [join(ROOT, `examples/function-calling/${name}.ts`)],
    outfile,
    format: 'esm',
    target: 'node20',
  })
  const prompt = provider.script(
    {
      calls: [['run_command', { command: 'echo $IMAGE | base64 -d > plot; echo $((6 * 7))', envs: { IMAGE: base64 } }]],
    },
    {
      calls: [
        ['read_file', { path: 'plot' }],
        ['list_files', { folder: '.' }],
      ],
    },
    { text: 'Done.' },
  )
  expect(await succeeds(home.spawn(process.execPath, [outfile, prompt]).done)).toBe('Done.\n')
  const { body, raw } = provider.last
  expect(body.tools).toHaveLength(16)
  for (const part of [
    String.raw`\"stdout\":\"42\\n\"`,
    String.raw`Unrecognized key: \"folder\"`,
    JSON.stringify(image),
  ])
    expect(raw).toContain(part)
  expect(await Sandbox.list(reach(home))).toEqual([])
})

test('a call takes JSON, fails as a result, and rejects only when it is cancelled', async () => {
  const toolkit = await openToolkit({ ...reach(home), template: 'base', tools: ['run_command'], envs: { A: 'b' } })
  expect((await toolkit.call('run_command', '{"command": "echo $A"}')).data).toMatchObject({ stdout: 'b\n' })
  expect((await toolkit.call('run_command', '{"comm')).text).toContain('not JSON')
  expect((await toolkit.call('run_command', [])).error.code).toBe('invalid_argument')
  expect((await toolkit.call('kill_sandbox')).error).toMatchObject({
    code: 'not_found',
    hint: 'There are run_command.',
  })
  const running = toolkit.call(
    'run_command',
    { command: 'echo go; sleep 300' },
    { onProgress: (text) => text === 'go\n' && toolkit.close() },
  )
  await expect(running).rejects.toMatchObject({ code: 'cancelled' })
  await toolkit.close()
  await expect(toolkit.call('run_command', { command: 'true' })).rejects.toThrow('The toolkit is closed.')
  expect(await Sandbox.list(reach(home))).toEqual([])
  await expect(openToolkit({ timeoutMs: 1 })).rejects.toThrow('no option "timeoutMs"')
  await expect(openToolkit({ sandbox: '', borrow: false })).rejects.toThrow('sandbox is empty')
})

test('importing hutch loads no zod, and a program that forgets its toolkit exits and leaves nothing', async () => {
  const program = `const { openToolkit } = await import('hutch')
    const hasZod = () => Object.getOwnPropertyNames(globalThis).some((name) => name.includes('zod'))
    const before = hasZod()
    const toolkit = await openToolkit({ template: 'base', onProgress() {} })
    console.log(before, hasZod(), (await toolkit.call('start_task', { command: 'sleep 300' })).data.state)`
  const { done } = home.spawn(process.execPath, ['--input-type=module', '-e', program], { cwd: project })
  expect(await succeeds(done)).toBe('false true running\n')
  await expect.poll(() => Sandbox.list(reach(home))).toEqual([])
})
