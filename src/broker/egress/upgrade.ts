// A WebSocket, or any other change of protocol.
import { IncomingMessage, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import { type Duplex, Transform } from 'node:stream'
import type { Mask } from '../mask.js'
import { type Exchange, headersOf, respond, send } from './exchange.js'
import { join } from './guest-socket.js'

/**
 * Node hands a request over with its connection, body unread, if `upgrade` says so. Some clients offer HTTP/2 with every
 * request, and that offer is better dropped: few servers take it, and no secret could be put into it.
 */
export class ChoosyRequest extends IncomingMessage {
  constructor(socket: Socket) {
    super(socket)
    let isOffered = false
    const isTaken = (): boolean => {
      const { upgrade = '', 'content-length': length = '0', 'transfer-encoding': encoding } = this.headers
      return this.method === 'CONNECT' || (!/h2c/i.test(upgrade) && length === '0' && !encoding)
    }
    Object.defineProperty(this, 'upgrade', {
      get: () => isOffered && isTaken(),
      set(value: boolean) {
        isOffered = value
      },
    })
  }
}

export function upgrade(incoming: IncomingMessage, socket: Duplex, exchange: Exchange): Promise<void> {
  const { mask } = exchange
  // A client that gives up is noticed only by reading.
  const watch = (): unknown => socket.readableLength === 0 && socket.read()
  const giveUp = (): unknown => socket.destroy()
  socket.on('readable', watch).on('end', giveUp)
  if (socket.readableEnded) giveUp()
  return new Promise((resolve, reject) => {
    const offer = incoming.headers.upgrade ?? ''
    const upstream = send(
      incoming,
      exchange,
      [
        ['Connection', 'Upgrade'],
        ['Upgrade', offer],
      ],
      reject,
    )
    upstream.on('upgrade', (response, server, rest) => {
      socket.off('readable', watch).off('end', giveUp)
      const lines = [`HTTP/1.1 101 ${response.statusMessage}`, ...headersOf(response).map((pair) => pair.join(': '))]
      const head = `${lines.join('\r\n')}\r\n\r\n`
      socket.write(mask?.text(head, 'latin1') ?? head, 'latin1')
      server.unshift(rest)
      resolve(join(socket, server, { down: mask && (/^websocket$/i.test(offer) ? maskFrames(mask) : mask.stream()) }))
    })
    // The server has declined, and answers as it would any request.
    upstream.on('response', (response) => {
      const outgoing = Object.assign(new ServerResponse(incoming), { shouldKeepAlive: false })
      outgoing.assignSocket(socket as Socket)
      socket.on('drain', () => outgoing.emit('drain'))
      outgoing.once('finish', () => socket.off('end', giveUp).end())
      resolve(respond(incoming, response, outgoing, mask).catch(() => void giveUp()))
    })
    socket.once('close', () => upstream.destroy())
    upstream.end()
  })
}

/** Masks a server's frames (RFC 6455) one by one, so that the end of a message is never held back. */
export function maskFrames(mask: Mask): Transform {
  const { push, flush } = mask.pieces()
  let head: number[] = []
  let left = 0
  return new Transform({
    transform(chunk: Buffer, _, done) {
      const out: Buffer[] = []
      for (let at = 0; at < chunk.length; ) {
        if (left > 0) {
          const payload = chunk.subarray(at, at + left)
          at += payload.length
          left -= payload.length
          out.push(push(payload), ...(left === 0 ? [flush()] : []))
          continue
        }
        head.push(chunk[at++] as number)
        const length = (head[1] ?? 0) & 0x7f
        if (head.length < 2 + (length === 127 ? 8 : length === 126 ? 2 : 0)) continue
        left = length < 126 ? length : head.slice(2).reduce((sum, byte) => sum * 256 + byte, 0)
        out.push(Buffer.from(head))
        head = []
      }
      done(null, Buffer.concat(out))
    },
  })
}
