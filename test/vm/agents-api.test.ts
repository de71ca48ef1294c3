import { expect, test } from 'vitest'
import { DONE, shell } from '../support/ghosts.js'
import { all, Served } from '../support/openai.js'
import { Provider } from '../support/provider.js'

const provider = await Provider.start()
const served = await Served.start(provider, 'vm')

test("OpenAI's client has an agent work in a VM, which is paused between turns with its processes", async () => {
  served.configure('agents: { pauseAfterMs: 0 }')
  const { sessions } = (await served.client()).beta.agents
  const stream = await sessions.create({
    agent: { model: 'anthropic/claude-sonnet-4-6' },
    environment: { type: 'openai_hosted', files: [{ type: 'inline', path: '/workspace/a', data: btoa('otter\n') }] },
    input: provider.script(shell('sleep 600 > /dev/null 2>&1 &'), DONE),
    stream: true,
  })
  const { session_id: id } = await stream.finalResult()
  await expect.poll(() => served.home.qemus).toEqual([])

  const input = provider.script(
    shell('mkdir ~/artifacts; (cat a; pgrep -cx sleep; ls /sys/class/net) > ~/artifacts/out'),
    DONE,
  )
  await sessions.stream(id, { input }).finalResult()
  const [artifact] = await all(sessions.artifacts.list(id))
  expect(await (await sessions.artifacts.content(artifact.id, { session_id: id })).text()).toBe('otter\n1\nlo\n')
  await sessions.delete(id)
  expect([served.home.qemus, served.faults]).toEqual([[], ''])
})
