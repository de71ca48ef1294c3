// Where E2B's own client is pointed: at HUTCH_URL, or else at this machine's daemon, which has no port of its own.
import { once } from 'node:events'
import { request } from 'node:http'
import { type AddressInfo, createServer, type Socket } from 'node:net'
import { pipeline } from 'node:stream'
import { homeFolder, socketPath } from '../protocol/home.js'
import { Client } from '../sdk/client.js'
import { ensureDaemon } from '../sdk/daemon.js'
import { forE2b, ownKey } from './keys.js'

export interface Connection {
  apiKey: string
  apiUrl: string
  sandboxUrl: string
  domain: string
  debug: false
}

const connection: Connection = await connect()

/** An option that is undefined, as that of an unset variable is, must not bring E2B's own default back. */
export const withConnection = (options: object = {}): Connection => ({
  ...connection,
  ...Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)),
})

async function connect(): Promise<Connection> {
  const { remote } = Client.for({})
  // With no key at all, the client would send the one in E2B_API_KEY.
  const key = remote ? process.env.HUTCH_API_KEY?.trim() || 'e2b_0' : await ownKey()
  const url = remote?.href.replace(/\/+$/, '') ?? `http://127.0.0.1:${await openPort()}`
  return { apiKey: forE2b(key), apiUrl: url, sandboxUrl: url, domain: 'localhost', debug: false }
}

/** A port of this process, which needs a key as that of `hutch serve` does. It keeps no program from ending. */
async function openPort(): Promise<number> {
  const server = createServer({ noDelay: true }, async (socket) => {
    socket.unref().on('error', () => {})
    try {
      const daemon = await tunnel().catch(async () => {
        await ensureDaemon(Client.local(process.env).withoutStarting(), process.env)
        return tunnel()
      })
      pipeline(socket, daemon.unref(), socket, () => {})
    } catch {
      socket.destroy()
    }
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return (server.unref().address() as AddressInfo).port
}

async function tunnel(): Promise<Socket> {
  const options = { socketPath: socketPath(homeFolder(process.env)), method: 'CONNECT', path: 'keys', agent: false }
  const [, socket] = await once(request(options).end(), 'connect')
  return socket
}
