// Whether the app stays quick in a long conversation.
import { Ghost } from 'hutch'
import { Host } from '../src/sdk/host.js'
import { findProgram } from '../src/templates/programs.js'
import { clientEnv, costs, printTimes, sample, timed } from './measure.js'

/** With its `done`, a turn is 50 events. */
const REPLY = `${'A **few** words, and `code`.\n\n'.repeat(15)}The end.`

export async function benchApp(): Promise<void> {
  const [{ LLMock }, { chromium }] = await Promise.all([import('@copilotkit/aimock'), import('playwright-core')])
  const model = new LLMock({ port: 0, host: '127.0.0.1' })
  model.addFixture({ match: { predicate: () => true }, response: { content: REPLY }, chunkSize: 9 })
  Object.assign(process.env, clientEnv, { HUTCH_SCRIPTED_URL: `${await model.start()}/v1` })
  const browser = await chromium.launch({ executablePath: findProgram('chromium') })
  const [page, { url }] = [await browser.newPage({ bypassCSP: true }), await new Host().linkToApp({ port: 0 })]
  await page.goto(url)
  await page.getByRole('heading', { name: 'Ghosts', exact: true }).waitFor()
  const replies = `document.querySelectorAll('.aside').length`

  async function measure(turns: number): Promise<{ events: number; opening: number[]; answering: number[] }> {
    const ghost = await Ghost.spawn(`of-${turns}`, { model: 'scripted/bench', backend: 'namespace', onProgress() {} })
    let events = 0
    for (let turn = 0; turn < turns; turn++) for await (const { seq } of ghost.talk('Go on.')) events = seq
    const opening = await sample(() =>
      timed(() => page.goto(new URL(`ghosts/${ghost.name}`, url).href).then(() => page.waitForFunction(replies))),
    )
    const answering = await sample(async () => {
      await page.getByRole('button', { name: 'Send' }).waitFor()
      await page.getByLabel('Message').fill('Go on.')
      const before = await page.evaluate(replies)
      return timed(() => page.keyboard.press('Enter').then(() => page.waitForFunction(`${replies} > ${before}`)))
    })
    await Ghost.purge((await ghost.remove()).id)
    return { events, opening, answering }
  }

  const [short, long] = [await measure(1), await measure(100)]
  for (const [what, text] of [
    ['opening', 'a chat opens'],
    ['answering', 'Enter to a whole reply'],
  ] as const) {
    printTimes(`app: ${text}, ${short.events} events (baseline)`, short[what])
    printTimes(`app: the same, ${long.events} events`, long[what], costs(long[what], short[what], 2))
  }
  await Promise.all([browser.close(), model.stop()])
}
