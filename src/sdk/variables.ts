import type { ModelsInfo } from '../protocol/api.js'
import type { Variables } from '../protocol/network-api.js'
import type { Client } from './client.js'

/** A remote daemon names the variables that it wants, and must not be able to ask for just any. */
const FOR_REMOTE = /^(ANTHROPIC|OPENAI|XAI|HUTCH)_(?!(?<=HUTCH_)API_KEY$)/

/** Those of this client's variables that some provider reads, or that a reference of config.yaml needs. */
export async function providerVariables(client: Client): Promise<Variables> {
  const { providers, variables = [] } = await client.json<ModelsInfo>('GET', '/models')
  const names = providers.flatMap(({ keyVariables, urlVariable }) => [...keyVariables, urlVariable ?? ''])
  return pickVariables(client, [...names, ...variables])
}

/** Only those that a reference of config.yaml needs. */
export async function settingVariables(client: Client): Promise<Variables> {
  return pickVariables(client, (await client.json<ModelsInfo>('GET', '/models')).variables ?? [])
}

export function pickVariables({ env, remote }: Client, names: string[]): Variables {
  const allowed = names.filter((name) => !remote || FOR_REMOTE.test(name))
  return Object.fromEntries(allowed.flatMap((name) => (env[name] ? [[name, env[name]]] : [])))
}
