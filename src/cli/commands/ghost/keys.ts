import { print } from '../../terminal.js'
import { type KeyFlags, showKeys, showNewKey } from '../keys.js'
import { connect, type Flags } from './connect.js'

export async function create(name: string, { json, expires, ...options }: KeyFlags): Promise<void> {
  showNewKey(await (await connect(name)).keys.create({ ...options, expiresInMs: expires }), json)
}

export async function list(name: string, { json }: Flags): Promise<void> {
  showKeys(await (await connect(name)).keys.list(), json)
}

export async function revoke(name: string, id: string): Promise<void> {
  print((await (await connect(name)).keys.revoke(id)).id)
}
