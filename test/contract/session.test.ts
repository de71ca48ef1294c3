import { Sandbox, Session } from 'hutch'
import { expect, test } from 'vitest'
import { contentsOf, PNG, repositoryWith } from '../support/folders.js'
import { sh, turn } from '../support/hutch.js'
import { Provider } from '../support/provider.js'
import { backend, client, connection } from '../support/target.js'

const provider = await Provider.start()
Object.assign(client.env, provider.variables)

test('a session takes a folder in, runs a turn, is resumed, and brings its changes back', async () => {
  const dir = repositoryWith({ 'a.txt': 'one\n', 'src/b.txt': 'b', gone: '', same: 'same', link: { link: 'same' } })
  const session = await Session.open({ ...connection, dir, backend, approve: () => true })
  expect([await sh(session, 'git status --short; pwd'), (await session.diff()).files]).toEqual(['/workspace', []])

  const patch = '--- a/a.txt\n+++ b/a.txt\n@@\n-one\n+two\n'
  const command = 'rm gone; mv src lib; chmod +x lib/b.txt; echo x >> same; git checkout -q same'
  const prompt = provider.script(
    {
      calls: [
        ['search', { pattern: 'one' }],
        ['apply_patch', { patch }],
        ['run_command', { command }],
      ],
    },
    { text: 'Done.' },
  )
  const { results, reason } = await turn(session, prompt)
  expect([results[0].output, results.map(({ isError }) => isError), reason]).toEqual([
    'a.txt:1:one',
    [false, false, false],
    'completed',
  ])
  await session.sandbox.files.write('dot.png', PNG)
  expect(await Sandbox.list(connection)).toEqual([])
  await expect(session.sandbox.kill()).rejects.toMatchObject({ code: 'conflict' })
  await session.close()

  await using resumed = await Session.resume(session.id, connection)
  expect((await resumed.diff()).files.map(({ path }) => path)).toEqual([
    'a.txt',
    'dot.png',
    'gone',
    'lib/b.txt',
    'src/b.txt',
  ])
  await resumed.apply()
  expect(contentsOf(dir)).toEqual({
    'a.txt': 'two\n',
    'dot.png': PNG,
    'lib/b.txt': { bytes: 'b', mode: 0o755 },
    same: 'same',
    link: { link: 'same' },
  })
  expect((await resumed.diff()).files).toEqual([])
})
