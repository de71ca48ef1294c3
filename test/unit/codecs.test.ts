import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { Excerpt } from '../../src/protocol/excerpt.js'
import { encodeFrame, FRAME_TYPES, FrameDecoder, MAX_PAYLOAD_BYTES } from '../../src/protocol/frames.js'
import { decodePackets, encodePacket } from '../../src/protocol/packets.js'
import { inline, plain, visible } from '../../src/protocol/plain-text.js'
import { cut } from '../support/pipes.js'

const bytes = (maxLength: number) => fc.uint8Array({ maxLength, size: 'max' }).map((array) => Buffer.from(array))
const sizes = fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 1 })
const frame = fc.record({
  type: fc.constantFrom(...FRAME_TYPES),
  epoch: fc.nat(0xffff),
  stream: fc.nat(2 ** 32 - 1),
  payload: bytes(500),
})

function decode(pieces: Iterable<Buffer>) {
  const decoder = new FrameDecoder()
  return [...pieces].flatMap((piece) => [...decoder.push(piece)])
}

async function readPackets(pieces: Iterable<Buffer>, limit = 100_000) {
  const packets = []
  for await (const packet of decodePackets(pieces, { headBytes: limit, bodyBytes: limit })) packets.push(packet)
  return packets
}

describe('frames', () => {
  test('come back the same however the bytes are cut', () => {
    fc.assert(
      fc.property(fc.array(frame), sizes, (frames, sizes) => {
        expect(decode(cut(Buffer.concat(frames.map(encodeFrame)), sizes))).toEqual(frames)
      }),
    )
  })

  test('with a byte damaged either decode faithfully or are refused as a protocol error', () => {
    fc.assert(
      fc.property(fc.array(frame, { minLength: 1 }), fc.nat(), fc.nat(255), (frames, place, value) => {
        const wire = Buffer.concat(frames.map(encodeFrame))
        wire[place % Math.min(wire.length, 24)] = value
        let again: Buffer
        try {
          again = Buffer.concat(decode([wire]).map(encodeFrame))
        } catch (error) {
          return void expect(error.code).toBe('protocol_error')
        }
        expect(wire.subarray(0, again.length)).toEqual(again)
      }),
      { numRuns: 500 },
    )
  })

  test('carry bytes as they are, after a 12-byte header', () => {
    const wire = encodeFrame({ type: 'data', epoch: 2, stream: 3, payload: Buffer.of(0xff, 0) })
    expect(wire.toString('hex')).toBe('020400020000000300000002ff00')
  })

  test('of another version or over the limit are refused at the header', () => {
    const header = encodeFrame({
      type: 'data',
      epoch: 0,
      stream: 1,
      payload: Buffer.alloc(MAX_PAYLOAD_BYTES + 1),
    }).subarray(0, 12)
    expect(() => decode([header])).toThrow(/over the limit/)
    expect(() => decode([header.fill(1, 0, 1)])).toThrow(/version 2/)
  })
})

describe('packets', () => {
  test('come back the same however the bytes are cut', async () => {
    const packet = fc.record({ head: fc.json().map((json) => JSON.parse(json)), body: bytes(500) })
    await fc.assert(
      fc.asyncProperty(fc.array(packet), sizes, async (packets, sizes) => {
        const wire = Buffer.concat(packets.map(({ head, body }) => encodePacket(head, body)))
        expect(await readPackets(cut(wire, sizes))).toEqual(packets)
      }),
    )
  })

  test('that are too large or cut short are refused', async () => {
    const wire = encodePacket(null, Buffer.alloc(101))
    await expect(readPackets([wire.subarray(0, 8)], 100)).rejects.toMatchObject({ code: 'limit_exceeded' })
    await expect(readPackets([wire.subarray(0, -1)])).rejects.toMatchObject({ code: 'protocol_error' })
  })
})

test('an excerpt is the whole text, or its head and tail with no half character', () => {
  fc.assert(
    fc.property(
      fc.string({ unit: fc.constantFrom('a', 'é', '€', '🤣'), maxLength: 60, size: 'max' }),
      sizes,
      (text, sizes) => {
        const excerpt = new Excerpt(64)
        for (const piece of cut(Buffer.from(text), sizes)) excerpt.push(piece)
        const [head, tail = ''] = `${excerpt}`.split(/\n\[… \d+ bytes cut …\]\n/)
        expect(excerpt.truncated).toBe(Buffer.byteLength(text) > 64)
        expect(text.startsWith(head) && text.endsWith(tail)).toBe(true)
        expect(Buffer.byteLength(head + tail)).toBeGreaterThanOrEqual(Math.min(Buffer.byteLength(text), 58))
      },
    ),
  )
})

test('no control character survives, wherever a sequence is cut', () => {
  const unit = fc.constantFrom('\x1b', '[', ']', '2', 'J', '\x07', '\r', '\b', '\x9b', '\u202e', 'a', '\n', '\\')
  fc.assert(
    fc.property(fc.string({ unit }), (text) => {
      for (const clean of [plain, visible, inline])
        expect(clean(text).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u)
      expect(inline(text)).not.toContain('\n')
    }),
  )
  expect([plain('\x1b[31mred\x1b[0m\tok'), visible('rm\rls')]).toEqual(['red\tok', 'rm\\rls'])
})
