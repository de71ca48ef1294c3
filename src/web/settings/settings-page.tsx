import type { ReactNode } from 'react'
import { useCaller } from '../api/caller.js'
import { Body, Page } from '../ui/page.js'
import { Device } from './device.js'
import { Keys } from './keys.js'
import { McpServers } from './mcp-servers.js'
import { Providers } from './providers.js'
import { Secrets } from './secrets.js'

const PARTS = [
  { at: undefined, text: 'Providers', View: Providers },
  { at: 'mcp', text: 'MCP servers', View: McpServers },
  { at: 'secrets', text: 'Secrets', View: Secrets },
  { at: 'keys', text: 'Keys', View: Keys },
  { at: 'device', text: 'This device', View: Device },
]

export function SettingsPage({ tab }: { tab: string | undefined }): ReactNode {
  const { isOwner } = useCaller()
  const { View = Device } = PARTS.find(({ at }) => isOwner && at === tab) ?? {}
  return (
    <Page
      title="Settings"
      about={!isOwner && "Providers, MCP servers and keys are for the daemon's owner to set."}
      tabs={isOwner ? PARTS.map(({ at, text }) => [`/settings${at ? `/${at}` : ''}`, text] as const) : undefined}
    >
      <Body>
        <View />
      </Body>
    </Page>
  )
}
