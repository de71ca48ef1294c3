import type { Client } from './client.js'

/** How a sandbox's parts reach it. */
export interface SandboxLink {
  id: string
  /** Throws if the sandbox may no longer be used. */
  client(): Client
  /** Called before anything that could change its files. */
  onChange(): void
}
