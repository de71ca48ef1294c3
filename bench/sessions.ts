// How long a session takes to ask its model, and to pass on the answer.
import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Session } from 'hutch'
import { BACKEND_NAMES, HARNESS_NAMES } from '../src/protocol/sandbox-names.js'
import { clientEnv, home, hutch, median, printTimes, RUNS, sample, sampleProject, timed } from './measure.js'

/** When the model was first asked, since that was last set to 0, and when it last said its word. */
export const at = { request: 0, token: 0 }

/** A model that thinks for a moment, says one word, and ends a moment later. */
export async function serveModel(): Promise<{ HUTCH_SCRIPTED_URL: string }> {
  const model = createServer(async (_, response) => {
    at.request ||= performance.now()
    const send = (choice: object): unknown =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`)
    response.flushHeaders()
    await sleep(50)
    at.token = performance.now()
    send({ delta: { content: 'Done.' } })
    await sleep(20)
    send({ delta: {}, finish_reason: 'stop' })
    response.end('data: [DONE]\n\n')
  }).unref()
  await once(model.listen(0, '127.0.0.1'), 'listening')
  return { HUTCH_SCRIPTED_URL: `http://127.0.0.1:${(model.address() as AddressInfo).port}` }
}

export async function benchFirstRequest(folder: string): Promise<void> {
  const variables = await serveModel()
  async function untilFirstRequest(): Promise<number> {
    at.request = 0
    const start = performance.now()
    await hutch(['run', 'Say done.', '--dir', folder, '--model', 'scripted/bench'], variables)
    return at.request - start
  }
  const [cold, warm]: [number[], number[]] = [[], []]
  for (let run = 0; run < RUNS; run++) {
    await hutch(['stop'])
    // A new database, so that no run finds the files of the one before already stored.
    for (const name of ['hutch.db', 'sandboxes']) rmSync(join(home, name), { recursive: true, force: true })
    cold.push(await untilFirstRequest())
    warm.push(await untilFirstRequest())
  }
  printTimes('vm: npm start -- run to the first request', cold)
  printTimes('vm: the same, with the daemon running', warm)
}

/** Each turn asks the model once. The first starts the harness, unless that is `builtin`. */
export async function benchHarnesses(): Promise<void> {
  const { LLMock } = await import('@copilotkit/aimock')
  const model = new LLMock({ port: 0, host: '127.0.0.1' })
  model.addFixture({ match: { predicate: () => true }, response: { content: 'Done.' } })
  const url = await model.start()
  const keys = {
    ANTHROPIC_API_KEY: 'none',
    ANTHROPIC_BASE_URL: url,
    OPENAI_API_KEY: 'none',
    OPENAI_BASE_URL: `${url}/v1`,
  }
  for (const backend of BACKEND_NAMES) {
    let baseline: number | undefined
    for (const harness of HARNESS_NAMES) {
      const options = { dir: sampleProject(1), backend, harness, personal: false, onProgress() {} }
      await using session = await Session.open({ ...options, clientEnv: { ...clientEnv, ...keys } })
      const [first = 0, ...rest] = await sample(() =>
        timed(async () => {
          for await (const event of session.turn('Say done.'))
            if (event.kind === 'error') throw new Error(event.message)
        }),
      )
      baseline ??= median(rest)
      const text = `${(median(rest) / baseline).toFixed(1)} times builtin; the first took ${first.toFixed(0)} ms`
      printTimes(`${backend}: a warm turn of ${harness}`, rest, { text })
    }
  }
  await model.stop()
}

export async function benchFirstToken(): Promise<void> {
  const variables = await serveModel()
  const direct = await sample(async () => {
    await (await fetch(variables.HUTCH_SCRIPTED_URL)).body?.getReader().read()
    return performance.now() - at.token
  }, 21)
  const options = { dir: sampleProject(1), backend: 'namespace', model: 'scripted/bench', onProgress() {} } as const
  await using session = await Session.open({ ...options, clientEnv: { ...clientEnv, ...variables } })
  const brokered = await sample(async () => {
    let delay = 0
    for await (const { kind } of session.turn('Say done.')) if (kind === 'text') delay ||= performance.now() - at.token
    return delay
  }, 21)
  const added = median(brokered) - median(direct)
  printTimes('A token, from the model to fetch (baseline)', direct)
  printTimes('namespace: the same, to a session', brokered, {
    text: `${added.toFixed(1)} ms more (target: 5 at most)`,
    isMet: added <= 5,
  })
}
