import type { ModelsInfo } from '../protocol/api.js'
import { Client } from './client.js'
import type { ConnectionOptions } from './endpoint.js'
import { pickVariables } from './variables.js'

export type ProviderState = ModelsInfo['providers'][number] & {
  /** The variable or the stored credential that its key would come from. */
  keySource: string | undefined
}

export interface Models {
  providers: ProviderState[]
  /** The model of a turn that names none. */
  usual: string | undefined
}

/** The providers of the daemon that this client's sessions run on, as this client's variables leave them. */
export async function listModels(options: ConnectionOptions = {}): Promise<Models> {
  const client = Client.for(options)
  const info = await client.json<ModelsInfo>('GET', '/models')
  const providers = info.providers
    .filter(({ name }) => name !== 'scripted')
    .map((provider) => {
      const [variable] = Object.keys(pickVariables(client, provider.keyVariables))
      return { ...provider, keySource: provider.credential ?? variable }
    })
  const first = providers.find(({ keySource, defaultModel }) => keySource && defaultModel)
  return { providers, usual: info.model ?? (first && `${first.name}/${first.defaultModel}`) }
}
