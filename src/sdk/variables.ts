import type { ModelsInfo, Variables } from '../protocol/api.js'
import type { Client } from './client.js'

/** A remote daemon names the variables that it wants, and must not be able to ask for just any. */
const FOR_REMOTE = /^(ANTHROPIC|OPENAI|XAI|HUTCH)_(?!(?<=HUTCH_)API_KEY$)/

/** Those of this client's variables that some provider reads. */
export async function providerVariables(client: Client): Promise<Variables> {
  const { providers } = await client.json<ModelsInfo>('GET', '/models')
  const names = providers
    .flatMap(({ keyVariables, urlVariable }) => [...keyVariables, ...(urlVariable ? [urlVariable] : [])])
    .filter((name) => !client.remote || FOR_REMOTE.test(name))
  return Object.fromEntries(names.flatMap((name) => (client.env[name] ? [[name, client.env[name]]] : [])))
}
