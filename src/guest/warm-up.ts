import { guestOperations, hostOperations } from '../protocol/operations.js'
import { decodeText } from './harness/text.js'
import { toolDefinitions } from './harness/tools/index.js'

/** Runs what every session starts with, so that it is compiled once, before the snapshot, and not in each sandbox. */
export function warmUp(): void {
  for (const { request, result } of [...Object.values(guestOperations), ...Object.values(hostOperations)]) {
    for (const schema of [request, result]) schema.safeParse({})
  }
  toolDefinitions()
  decodeText(Buffer.from('warm'))
}
