// A ghost on each of the other harnesses.
import { expect, test } from 'vitest'
import { DONE, spawn, talk, vaultOf } from '../support/ghosts.js'
import { DIALECTS } from '../support/harnesses.js'
import { Home } from '../support/hutch.js'
import { MIRRORS } from '../support/mirrors.js'
import { Provider } from '../support/provider.js'

const provider = await Provider.start()
const home = new Home({ ...MIRRORS, ...provider.variables })
home.configure('sandbox: { backend: namespace }')

test.each(DIALECTS.slice(1))(
  '$harness has its identity and its memory as they are now, saves before it compacts, and is upgraded',
  { timeout: 600_000 },
  async ({ harness, models, shell, tool }) => {
    const ghost = await spawn(home, harness, { harness, model: models[1], instructions: 'You count herons.' })
    const vault = vaultOf(home, harness)
    const calls = [tool('memory__add', { text: 'Seven so far' }), shell('echo 7 > knowledge/count')]
    const first = await talk(ghost, `Count on. ${provider.script(...calls.map((call) => ({ calls: [call] })), DONE)}`)
    expect([first.reason, first.ofKind('approval'), vault.read('knowledge/count')]).toEqual(['completed', [], '7\n'])
    expect([
      provider.last.raw.match(/You count herons/g).length,
      provider.last.raw.includes('review as a diff'),
    ]).toEqual([1, false])

    vault.write('CLAUDE.md', 'You count cranes.')
    await ghost.upgrade()
    // Pi compacts only a conversation of some length.
    await talk(ghost, 'More. '.repeat(15_000) + provider.script(DONE))
    expect(
      ['You count cranes', '- Seven so far', 'Count on.', 'You count herons'].map((text) =>
        provider.last.raw.includes(text),
      ),
    ).toEqual([true, true, true, false])

    Object.assign(provider, { summary: '<summary>Counting.</summary>', keepsake: `Kept by ${harness}` })
    const kinds = []
    for await (const { kind } of ghost.compact()) kinds.push(kind)
    provider.summary = undefined
    expect([kinds.includes('compaction'), provider.last.raw.includes(`- Kept by ${harness}`)]).toEqual([true, true])
    await ghost.kill()
  },
)

test('a change of harness begins a new session, with the same vault', async () => {
  const ghost = await spawn(home, 'mover', { harness: 'pi' })
  await ghost.vault.write('MEMORY.md', '- Carried over')
  expect(await ghost.configure({ harness: 'builtin' })).toMatchObject({
    ghost: { harness: 'builtin' },
    notices: [expect.stringContaining('new session')],
  })
  await talk(ghost, 'Hello')
  expect([
    provider.last.raw.includes('Carried over'),
    (await ghost.sessions.list()).map(({ harness }) => harness),
  ]).toEqual([true, ['builtin', 'pi']])
})
