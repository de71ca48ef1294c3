import { expect, test } from 'vitest'
import { DONE, spawn, talk, vaultOf } from '../support/ghosts.js'
import { DIALECTS } from '../support/harnesses.js'
import { Home } from '../support/hutch.js'
import { MIRRORS } from '../support/mirrors.js'
import { Provider } from '../support/provider.js'
import { SLOW } from '../support/slow.js'

const provider = await Provider.start()
const home = new Home({ ...MIRRORS, ...provider.variables })

for (const { harness, tool, shell } of DIALECTS.slice(0, 2))
  test(`on ${harness}, a ghost saves a fact that outlasts its daemon: it is in the next request, and in git log`, {
    ...(harness !== 'builtin' && SLOW),
    timeout: 900_000,
  }, async () => {
    const ghost = await spawn(home, harness, { harness })
    const [vault, fact] = [vaultOf(home, harness), `The otter of ${harness} is called Pip`]
    const calls = [tool('memory__add', { text: fact }), shell('echo notes > knowledge/otter.md')]
    expect((await talk(ghost, provider.script(...calls.map((call) => ({ calls: [call] })), DONE))).reason).toBe(
      'completed',
    )
    await home.killDaemon()

    const before = provider.requests.length
    const { text } = await talk(ghost, provider.script({ text: 'Pip.' }))
    expect([text, JSON.stringify(provider.requests[before].body.system)]).toEqual([
      'Pip.',
      expect.stringContaining(fact),
    ])
    expect([vault.git('log'), vault.git('show', 'HEAD:knowledge/otter.md')]).toEqual([
      expect.stringContaining(fact),
      'notes',
    ])
    await ghost.kill()
  })

test("a paused ghost has no VM, and wakes with its processes and its owner's edits", async () => {
  const [{ shell }, ghost] = [DIALECTS[0], await spawn(home, 'sleeper')]
  await talk(ghost, provider.script({ calls: [shell('sleep 600 > /dev/null 2>&1 &')] }, DONE))
  await ghost.pause()
  expect(home.qemus).toEqual([])
  vaultOf(home, 'sleeper').write('note.md', 'from the owner')
  const { results } = await talk(ghost, provider.script({ calls: [shell('pgrep -cx sleep; cat note.md')] }, DONE))
  expect(results[0].output).toContain('1\nfrom the owner')
})
