import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js'

export const MAX_MESSAGE_BYTES = 16 * 2 ** 20

/** The way to one MCP server. */
export interface Link {
  /** How long it may take to start and list its tools. */
  startMs: number
  open(): Promise<Transport>
  /** Whether a request that failed with this has certainly not run, and would on a new connection. */
  isStale(error: unknown): boolean
  /** Takes out of the server's text what neither a guest nor a log may have. */
  redact(text: string): string
}
