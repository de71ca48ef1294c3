import { buffer } from 'node:stream/consumers'
import { setImmediate as tick } from 'node:timers/promises'
import fc from 'fast-check'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { z } from 'zod'
import { Channel, MAX_STREAMS } from '../../src/protocol/channel.js'
import { cancelled, HutchError } from '../../src/protocol/errors.js'
import { encodeFrame, FRAME_TYPES } from '../../src/protocol/frames.js'
import { encodePacket } from '../../src/protocol/packets.js'
import { Peer } from '../../src/protocol/peer.js'
import { WINDOW_BYTES } from '../../src/protocol/stream.js'
import { NOISE_LIMIT, SILENCE_LIMIT_SECONDS } from '../../src/protocol/watchdog.js'
import { connectedPair } from '../support/pipes.js'

afterEach(() => vi.useRealTimers())

const settle = async () => {
  for (let n = 0; n < 200; n++) await tick()
}

async function echo(_name, stream) {
  try {
    for await (const bytes of stream) await stream.write(bytes)
    await stream.end()
  } catch (error) {
    stream.reset(error)
  }
}

async function connect({ sizes, onStream = echo } = {}) {
  const [near, far] = connectedPair(sizes)
  const host = new Channel(near, { side: 'host', epoch: 1, onStream })
  const guest = new Channel(far, { side: 'guest', onStream })
  await host.ready
  return { host, guest, near, far }
}

/** A host, and the raw other end of its transport. */
function rawGuest(onStream = () => {}) {
  const [near, far] = connectedPair()
  const host = new Channel(near, { side: 'host', epoch: 1, onStream })
  const frame = (type, stream = 0, payload = Buffer.alloc(0), epoch = 1) =>
    encodeFrame({ type, epoch, stream, payload })
  return { host, far: far.resume(), frame }
}

describe('streams', () => {
  test('arrive whole and in order, from either side, however they interleave and whichever are cancelled', async () => {
    const plan = fc.record({
      side: fc.constantFrom('host', 'guest'),
      writes: fc.array(fc.oneof(fc.nat(100), fc.nat(400_000)), { maxLength: 5 }),
      cancelAfter: fc.option(fc.nat(20), { nil: undefined, freq: 2 }),
    })
    const sizes = fc.array(fc.integer({ min: 500, max: 100_000 }), { minLength: 1 })
    await fc.assert(
      fc.asyncProperty(fc.array(plan, { maxLength: 8 }), sizes, async (plans, sizes) => {
        const ends = await connect({ sizes })
        await Promise.all(
          plans.map(async ({ side, writes, cancelAfter }, n) => {
            const stream = ends[side].open('echo')
            const pieces = writes.map((size, index) => Buffer.alloc(size, `${n}:${index};`))
            const sent = Promise.all(pieces.map((piece) => stream.write(piece)))
            if (cancelAfter === undefined) {
              const [received] = await Promise.all([buffer(stream), sent, stream.end()])
              return expect(received.equals(Buffer.concat(pieces))).toBe(true)
            }
            sent.catch(() => {})
            const failed = expect(buffer(stream)).rejects.toMatchObject({ code: 'cancelled' })
            for (let wait = 0; wait < cancelAfter; wait++) await tick()
            stream.reset(cancelled())
            await failed
          }),
        )
        ends.host.close(cancelled())
        expect((await ends.host.closed).code).toBe('cancelled')
      }),
      { numRuns: 60 },
    )
  })

  test('that nobody reads hold back their own writer, and no other', async () => {
    let unread: AsyncIterable<Buffer>
    const { host } = await connect({
      onStream(name, stream) {
        if (name === 'echo') echo(name, stream)
        else unread = stream
      },
    })
    const slow = host.open('slow')
    let sent = 0
    const writing = (async () => {
      for (; sent < 4 * WINDOW_BYTES; sent += 4096) await slow.write(Buffer.alloc(4096))
      await slow.end()
    })()
    const quick = host.open('echo')
    await Promise.all([quick.write(Buffer.from('hello')), quick.end(), settle()])
    expect(`${await buffer(quick)}`).toBe('hello')
    expect(sent).toBeGreaterThan(0)
    expect(sent).toBeLessThanOrEqual(WINDOW_BYTES)
    expect((await Promise.all([buffer(unread), writing]))[0].length).toBe(4 * WINDOW_BYTES)
  })

  test('that have ended do not count against the limit', async () => {
    const { guest } = await connect()
    for (let n = 0; n < 3 * MAX_STREAMS.guest; n++) {
      const stream = guest.open('echo')
      expect((await Promise.all([buffer(stream), stream.end()]))[0]).toHaveLength(0)
    }
    for (let n = 0; n < MAX_STREAMS.guest; n++) guest.open('echo')
    expect(() => guest.open('echo')).toThrow(expect.objectContaining({ code: 'limit_exceeded' }))
  })

  test('of an old epoch fail with a typed error, and their late frames are dropped', async () => {
    const { guest, near, far } = await connect()
    const old = guest.open('echo')
    await settle()
    near.removeAllListeners('data')
    const restored = new Channel(near, { side: 'host', epoch: 2, onStream: echo })
    await restored.ready
    await expect(buffer(old)).rejects.toMatchObject({ code: 'channel_reset' })

    const stream = restored.open('echo')
    far.write(encodeFrame({ type: 'data', epoch: 1, stream: 1, payload: Buffer.from('stale') }))
    await Promise.all([stream.write(Buffer.from('fresh')), stream.end()])
    expect(`${await buffer(stream)}`).toBe('fresh')
  })
})

describe('a hostile guest', () => {
  const full = Buffer.alloc(65_536)
  test.each([
    ['not a frame', () => [Buffer.from('GET / HTTP/1.1\r\n\r\n')]],
    [
      'flow-control window',
      (frame) => [frame('open', 2), ...Array(WINDOW_BYTES / full.length + 1).fill(frame('data', 2, full))],
    ],
    ['flow-control window', (frame) => [frame('open', 2), ...Array(WINDOW_BYTES / 128).fill(frame('data', 2))]],
    ['after the end', (frame) => [frame('open', 2), frame('end', 2), frame('data', 2)]],
    ['never received', (frame) => [frame('open', 2), frame('credit', 2, Buffer.of(0, 0, 0, 1))]],
    ['unusable id', (frame) => [frame('open', 1)]],
    ['streams at once', (frame) => Array.from({ length: MAX_STREAMS.guest + 1 }, (_, n) => frame('open', 2 * n + 2))],
    ['not JSON', (frame) => [frame('open', 2), frame('reset', 2, Buffer.from('{'))]],
    ['flood', (frame) => Array(NOISE_LIMIT + 1).fill(frame('ping'))],
    ['flood', (frame) => Array(200).fill(frame('data', 8, full, 7))],
  ])('loses its channel: %s', async (reason, frames) => {
    vi.useFakeTimers({ toFake: ['setInterval'] })
    const { host, far, frame } = rawGuest()
    const waiting = expect(buffer(host.open('work'))).rejects.toMatchObject({ code: 'protocol_error' })
    far.write(Buffer.concat(frames(frame)))
    expect((await host.closed).message).toContain(reason)
    await waiting
  })

  test('can send any frames at all without an exception escaping', async () => {
    const any = fc.tuple(
      fc.constantFrom(...FRAME_TYPES),
      fc.nat(5),
      fc.uint8Array({ maxLength: 6 }),
      fc.constantFrom(1, 1, 1, 0),
    )
    await fc.assert(
      fc.asyncProperty(fc.array(any, { maxLength: 40, size: 'max' }), async (frames) => {
        const { host, far, frame } = rawGuest(echo)
        host.open('work')
        far.write(
          Buffer.concat(frames.map(([type, id, payload, epoch]) => frame(type, id, Buffer.from(payload), epoch))),
        )
        await tick()
        await tick()
        far.destroy()
        expect(['protocol_error', 'sandbox_stopped']).toContain((await host.closed).code)
      }),
      { numRuns: 500 },
    )
  })

  test('that falls silent is noticed, and one that is merely idle is not', async () => {
    vi.useFakeTimers({ toFake: ['setInterval'] })
    const [idle, silent] = [(await connect()).host, rawGuest().host]
    for (let second = 0; second < 2 * SILENCE_LIMIT_SECONDS; second++) {
      vi.advanceTimersByTime(1000)
      await settle()
    }
    expect((await silent.closed).code).toBe('guest_silent')
    expect(() => idle.open('echo')).not.toThrow()
  })
})

describe('calls', () => {
  const operations = { double: { request: z.number(), input: z.null(), output: z.string(), result: z.number() } }
  async function peers(double) {
    const [near, far] = connectedPair()
    const host = new Peer(near, {
      role: { side: 'host', epoch: 1 },
      calls: operations,
      serves: operations,
      handlers: () => ({}),
    })
    const guest = new Peer(far, {
      role: { side: 'guest' },
      calls: operations,
      serves: operations,
      handlers: () => ({ double }),
    })
    await host.channel.ready
    return { host, guest }
  }

  test('carry input, output and a result', async () => {
    const { host } = await peers(async (number, { input, send }) => {
      for await (const { body } of input) await send('got', body)
      return number * 2
    })
    const outputs = []
    const input = [{ head: null, body: Buffer.of(0, 255) }]
    expect(await host.call('double', 21, { input, onOutput: (packet) => void outputs.push(packet) })).toBe(42)
    expect(outputs).toEqual([{ head: 'got', body: Buffer.of(0, 255) }])
  })

  test('pass a cancel on to the handler', async () => {
    const controller = new AbortController()
    let signal: AbortSignal
    const { host } = await peers((_, call) => {
      signal = call.signal
      controller.abort()
      return new Promise(() => {})
    })
    await expect(host.call('double', 1, { signal: controller.signal })).rejects.toMatchObject({ code: 'cancelled' })
    await expect.poll(() => signal.aborted).toBe(true)
  })

  test("bring the guest's error back as text that cannot drive a terminal", async () => {
    const { host } = await peers(() => Promise.reject(new HutchError('not_found', 'No \x1b[2Jfile', 'Look.')))
    await expect(host.call('double', 1)).rejects.toMatchObject({
      code: 'not_found',
      message: 'No \\x1b[2Jfile',
      hint: 'Look.',
    })
  })

  test('end the channel if a result has the wrong shape', async () => {
    const { host } = await peers(() => 'forty-two')
    await expect(host.call('double', 21)).rejects.toMatchObject({ code: 'protocol_error' })
    expect((await host.channel.closed).code).toBe('protocol_error')
  })

  test.each(['double', 'constructor', '__proto__'])(
    'to %s are refused while the host does not offer it',
    async (name) => {
      const stream = (await peers(() => 0)).guest.channel.open(name)
      await stream.write(encodePacket(1))
      await expect(buffer(stream)).rejects.toMatchObject({ code: 'permission_denied' })
    },
  )
})
