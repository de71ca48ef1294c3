// A forked interpreter starts with the generators of its parent. The agent has it call `reseed` before its next cell.
import { randomFillSync, randomInt, randomUUID } from 'node:crypto'
import { createRequire } from 'node:module'
import type * as Koffi from 'koffi'

/** V8's own generator cannot be reseeded, so `Math.random` is this one, sfc32, from the start. */
const state = new Uint32Array(4)

function next(): number {
  const [a = 0, b = 0, c = 0, counter = 0] = state
  const result = (a + b + counter) >>> 0
  state[0] = b ^ (b >>> 9)
  state[1] = c + (c << 3)
  state[2] = ((c << 21) | (c >>> 11)) + result
  state[3] = counter + 1
  return result
}

export function installEntropy(): void {
  randomFillSync(state)
  Math.random = function random() {
    return ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53
  }
  Object.defineProperty(globalThis, Symbol.for('hutch.reseed'), { value: reseed })
}

function reseed(): void {
  const koffi: typeof Koffi = createRequire(__filename)('./koffi.node')
  koffi.load(null as never).func('int RAND_poll()')()
  // Node keeps a stock of random bytes for each of these.
  for (let draw = 0; draw < 128; draw++) randomUUID()
  for (let draw = 0; draw < 1024; draw++) randomInt(2)
  randomFillSync(state)
}
