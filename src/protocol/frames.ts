import { ByteQueue } from './byte-queue.js'
import { HutchError } from './errors.js'

/** Raised whenever a host and a guest of different releases could misread each other. Saved memory holds its agent. */
export const PROTOCOL_VERSION = 2
export const MAX_PAYLOAD_BYTES = 256 * 1024

/** From this size on, a copy costs an emulated guest more than a write of its own does. */
export const WORTH_A_WRITE_BYTES = 16 * 1024

/** version u8, type u8, epoch u16, stream u32, payload length u32; big-endian. */
const HEADER_BYTES = 12

export const FRAME_TYPES = ['hello', 'ping', 'pong', 'open', 'data', 'credit', 'end', 'reset'] as const

export interface Frame {
  type: (typeof FRAME_TYPES)[number]
  epoch: number
  stream: number
  payload: Buffer
}

export function encodeFrame(frame: Frame): Buffer {
  return Buffer.concat([encodeHeader(frame), frame.payload])
}

export function encodeHeader({ type, epoch, stream, payload }: Frame): Buffer {
  const bytes = Buffer.allocUnsafe(HEADER_BYTES)
  bytes.writeUInt8(PROTOCOL_VERSION, 0)
  bytes.writeUInt8(FRAME_TYPES.indexOf(type), 1)
  bytes.writeUInt16BE(epoch, 2)
  bytes.writeUInt32BE(stream, 4)
  bytes.writeUInt32BE(payload.length, 8)
  return bytes
}

/** Turns bytes into frames. It refuses a bad header before it buffers any of that frame's payload. */
export class FrameDecoder {
  readonly #queue = new ByteQueue()
  #header: Header | undefined;

  *push(bytes: Uint8Array): Generator<Frame> {
    this.#queue.push(bytes)
    for (;;) {
      if (!this.#header && this.#queue.length >= HEADER_BYTES)
        this.#header = parseHeader(this.#queue.take(HEADER_BYTES))
      if (!this.#header || this.#queue.length < this.#header.length) return
      const { type, epoch, stream, length } = this.#header
      this.#header = undefined
      yield { type, epoch, stream, payload: this.#queue.take(length) }
    }
  }
}

type Header = Omit<Frame, 'payload'> & { length: number }

function parseHeader(bytes: Buffer): Header {
  const version = bytes.readUInt8(0)
  const type = FRAME_TYPES[bytes.readUInt8(1)]
  const length = bytes.readUInt32BE(8)
  if (version !== PROTOCOL_VERSION) throw violation(`bytes that are not a frame of version ${PROTOCOL_VERSION}`)
  if (!type) throw violation(`a frame of unknown type ${bytes.readUInt8(1)}`)
  if (length > MAX_PAYLOAD_BYTES) throw violation(`a frame of ${length} bytes, over the limit of ${MAX_PAYLOAD_BYTES}`)
  return { type, epoch: bytes.readUInt16BE(2), stream: bytes.readUInt32BE(4), length }
}

/** The error for a peer that broke the protocol by sending `what`. */
export function violation(what: string): HutchError {
  return new HutchError(
    'protocol_error',
    `The channel was closed because the other end sent ${what}.`,
    'Something in the sandbox may have tampered with its agent. Its disk is kept: review the diff with care.',
  )
}
