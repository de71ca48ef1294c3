// Capabilities and named commands: a sandbox as a tool to hand out.
import { Sandbox } from 'hutch'
import { expect, test } from 'vitest'
import { folderWith } from '../support/folders.js'
import { sh, succeeds } from '../support/hutch.js'
import { client, connection, create, sharedSandbox } from '../support/target.js'

const commands = {
  show: {
    description: 'Prints each of its words.',
    run: ['printf', '[%s]', '{text}', '--count={count}', '{loud}', '{mode}'],
    args: {
      text: 'string',
      count: { type: 'integer', min: 1, default: 1 },
      loud: { type: 'boolean', flag: '--loud' },
      mode: { enum: ['a', 'b'], optional: true },
    },
  },
  list: { run: ['ls', '-A', '--', '{path}'], args: { path: 'path' } },
  wait: { run: ['sleep', '100'], timeoutMs: 300 },
}
const tool = await sharedSandbox({ capabilities: [], commands })

test('they are listed, in a form that a model can be given', async () => {
  const offering = await tool.capabilities()
  expect(offering).toMatchObject({ capabilities: [], commands: [{ name: 'show' }, { name: 'list' }, { name: 'wait' }] })
  expect(offering.commands[0].inputSchema).toMatchObject({
    required: ['text'],
    properties: { count: { type: 'integer', minimum: 1, default: 1 }, mode: { enum: ['a', 'b'] } },
  })
})

test('an argument is one word, and no shell reads it', async () => {
  const text = `a b; touch x $(touch y) \`touch z\` "'* {count}\n`
  expect((await tool.run('show', { text })).stdout).toBe(`[${text}][--count=1]`)
  expect((await tool.run('show', { text: '', count: 2, loud: true, mode: 'b' })).stdout).toBe(
    '[][--count=2][--loud][b]',
  )
  expect((await tool.run('list', { path: '.' })).stdout).not.toMatch(/^[xyz]$/m)
  expect(await tool.run('list', { path: '-l' })).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("'./-l'"),
  })
})

test.each([
  ['show', {}, 'text'],
  ['show', { text: 1 }, 'text'],
  ['show', { text: '--help' }, 'could be taken for an option'],
  ['show', { text: 'a', count: 0 }, 'count'],
  ['show', { text: 'a', mode: 'c' }, 'mode'],
  ['show', { text: 'a', other: 1 }, 'other'],
  ['list', { path: 'a/../../b' }, 'must be a relative path'],
  ['constructor', {}, 'has no named command'],
])('%s refuses %j', async (name, args, message) => {
  await expect(tool.run(name, args)).rejects.toThrow(message)
})

test('a caller cannot lengthen its time', async () => {
  expect((await tool.run('wait', {}, { timeoutMs: 1_000_000 })).timedOut).toBe(true)
})

const USES = {
  commands: (sandbox) => sandbox.commands.run('true'),
  files: (sandbox) => sandbox.files.write('a', ''),
  readOnlyFiles: (sandbox) => sandbox.files.list(),
  code: (sandbox) => sandbox.listCodeContexts(),
  terminal: async (sandbox) => (await sandbox.pty.create({ command: 'true' })).wait(),
  ports: (sandbox) => sandbox.getUrl(80),
}

async function usable(sandbox: Sandbox): Promise<string[]> {
  const found = []
  for (const [name, use] of Object.entries(USES)) {
    await use(sandbox).then(
      () => found.push(name),
      (error) => expect(error).toMatchObject({ code: 'permission_denied', message: expect.stringContaining(name) }),
    )
  }
  return found
}

test('each capability opens its own calls and no others', async () => {
  expect(await usable(tool)).toEqual([])
  for (const capabilities of [
    ['commands', 'readOnlyFiles', 'ports'],
    ['files', 'readOnlyFiles', 'code', 'terminal'],
  ]) {
    await using sandbox = await create({ capabilities })
    expect(await usable(sandbox)).toEqual(capabilities)
  }
})

test('no other call leads round them', async () => {
  const again = await Sandbox.connect(tool.id, connection)
  for (const attempt of [
    () => again.commands.start('true'),
    () => again.commands.list(),
    () => again.runCode('1'),
    () => again.files.upload(folderWith({ a: '' }), 'a'),
    () => again.files.download('/etc', folderWith()),
    () => again.forward(80),
    () => again.fork({ capabilities: ['commands'] }),
    () => again.fork({ commands: { shell: { run: ['id'] } } }),
    () => again.fork({ envs: { LD_PRELOAD: '/tmp/a.so' } }),
  ]) {
    await expect(attempt(), `${attempt}`).rejects.toMatchObject({ code: 'permission_denied' })
  }
})

test('a sandbox is prepared in the open, and then forked into a tool', async () => {
  await using open = await create()
  await sh(open, 'mkdir data; touch data/prepared')
  await using fork = await open.fork({ capabilities: [], commands })
  expect([await usable(fork), (await fork.run('list', { path: 'data' })).stdout]).toEqual([[], 'prepared\n'])
})

test('the CLI lists and runs them', async () => {
  expect(await succeeds(client.cli(['sandbox', 'capabilities', tool.id]))).toContain(
    'show text=STRING [count=INTEGER] [loud=BOOLEAN] [mode=a|b]',
  )
  const words = ['show', 'text=1=2', 'count=3', 'loud=true']
  expect(await succeeds(client.cli(['sandbox', 'run', tool.id, ...words]))).toBe('[1=2][--count=3][--loud]')
})
