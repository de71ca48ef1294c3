import type { ModelsInfo } from '../protocol/api.js'
import type { HarnessName } from '../protocol/sandbox-names.js'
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

/** A provider of the user's own may need no key. */
export const lacksKey = ({ keySource, defaultModel }: ProviderState): boolean =>
  !keySource && defaultModel !== undefined

/** A harness that speaks to only some providers falls back on its own vendor. */
const VENDORS: Partial<Record<HarnessName, { own: string; foreign: RegExp }>> = {
  'claude-code': { own: 'anthropic', foreign: /^(openai|xai)\//i },
  codex: { own: 'openai', foreign: /^anthropic\//i },
}

/** The providers of the daemon that this client's sessions run on, as this client's variables leave them. */
export async function listModels(harness: HarnessName, options: ConnectionOptions = {}): Promise<Models> {
  const client = Client.for(options)
  const info = await client.json<ModelsInfo>('GET', '/models')
  const providers = info.providers
    .filter(({ name }) => name !== 'scripted')
    .map((provider) => {
      const [variable] = Object.keys(pickVariables(client, provider.keyVariables))
      return { ...provider, keySource: provider.credential ?? variable }
    })
  const vendor = VENDORS[harness]
  if (info.model && !vendor?.foreign.test(info.model)) return { providers, usual: info.model }
  const first = providers.find(({ name, keySource, defaultModel }) =>
    vendor ? name === vendor.own : keySource && defaultModel,
  )
  return { providers, usual: first && `${first.name}/${first.defaultModel}` }
}
