import { Ghost } from 'hutch'
import { expect, test } from 'vitest'
import { DONE, reach, shell } from '../support/ghosts.js'
import { all, Served } from '../support/openai.js'
import { Provider } from '../support/provider.js'
import { SLOW } from '../support/slow.js'

const provider = await Provider.start()
const served = await Served.start(provider, 'vm')

const model = 'anthropic/claude-sonnet-4-6'
const outputOf = ({ output }) => output.find(({ type }) => type === 'mcp_call').output

test("OpenAI's client has an agent work in a VM, which is paused between turns with its processes", async () => {
  served.configure('agents: { pauseAfterMs: 0 }')
  const { sessions } = (await served.client()).beta.agents
  const stream = await sessions.create({
    agent: { model },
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

test('a ghost in a VM streams a response', async () => {
  const ghost = await Ghost.spawn('ada', { ...reach(served.home), model })
  const { responses } = await served.client('--ghost', 'ada')
  const stream = responses.stream({ model: 'ada', input: provider.script(shell('uname -r'), DONE) })
  const said = (await all(stream)).flatMap(({ delta }) => delta ?? []).join('')
  expect([said, outputOf(await stream.finalResponse())]).toEqual(['Done.', expect.stringContaining('-cloud-')])
  await ghost.remove()
})

test('a chain of responses on Claude Code goes on in its VM, and forks it', { ...SLOW, timeout: 600_000 }, async () => {
  served.configure()
  const { responses } = await served.client()
  const ask = (command: string, previous?) =>
    responses.create({
      model: `claude-code:${model}`,
      input: provider.script({ calls: [['Bash', { command }]] }, DONE),
      previous_response_id: previous?.id,
    })
  const first = await ask('echo one > log')
  const second = await ask('echo two >> log; cat log', first)
  const branch = await ask('cat log', first)
  expect([outputOf(second), outputOf(branch)]).toEqual(['one\ntwo', 'one'])
  for (const { id } of [first, second, branch]) await responses.delete(id)
  expect([served.home.qemus, served.faults]).toEqual([[], ''])
})
