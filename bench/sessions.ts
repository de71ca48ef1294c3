// How long the main job takes to get going.
import { once } from 'node:events'
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { home, hutch, printTimes, scratch } from './measure.js'

export async function benchMainJob(folder: string, runs: number, coldBootMs: number): Promise<void> {
  let firstRequestAt = 0
  const model = createServer((_, response) => {
    firstRequestAt ||= performance.now()
    const chunk = { choices: [{ index: 0, delta: { content: 'Done.' }, finish_reason: 'stop' }] }
    response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`)
  }).unref()
  await once(model.listen(0, '127.0.0.1'), 'listening')

  async function untilFirstRequest(): Promise<number> {
    const HUTCH_SCRIPTED_URL = `http://127.0.0.1:${(model.address() as AddressInfo).port}`
    firstRequestAt = 0
    const start = performance.now()
    await hutch(['run', 'Say done.', '--dir', folder, '--model', 'scripted/bench'], { HUTCH_SCRIPTED_URL })
    return firstRequestAt - start
  }

  const [cold, warm]: [number[], number[]] = [[], []]
  for (let run = 0; run < runs; run++) {
    await hutch(['stop'])
    // A new database, so that no run finds the files of the one before already stored.
    for (const name of ['hutch.db', 'sandboxes']) rmSync(join(home, name), { recursive: true, force: true })
    cold.push(await untilFirstRequest())
    warm.push(await untilFirstRequest())
  }
  printTimes('Command to first request, no daemon', cold, coldBootMs)
  printTimes('Command to first request, daemon up', warm, coldBootMs)
}

export function sampleProject(files: number): string {
  const root = join(scratch, `${files} generated files`)
  for (let n = 0; n < files; n++) {
    mkdirSync(join(root, `${n % 50}`), { recursive: true })
    writeFileSync(join(root, `${n % 50}/${n}.js`), `export const value${n} = ${n}\n`.repeat(300))
  }
  return root
}
