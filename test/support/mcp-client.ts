// The official SDK's client, connected to `hutch mcp serve`.
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { expect } from 'vitest'
import { PNG } from './folders.js'
import { CLI, type Home } from './hutch.js'

/** A cell that displays an image with what the template `base` has. */
export const SHOW_PNG = `from IPython.display import Image, display
display(Image(data=bytes.fromhex("${PNG.toString('hex')}")))`

async function connect<T extends StdioClientTransport | StreamableHTTPClientTransport>(transport: T) {
  const client = new Client({ name: 'test', version: '1' })
  await client.connect(transport)
  // From now on it checks each result against its tool's output schema.
  const { tools } = await client.listTools()
  const raw = (name: string, input = {}, options = {}) =>
    client.callTool({ name, arguments: input }, undefined, { timeout: 900_000, ...options })
  return {
    ...{ client, transport, tools, raw },
    /** The data of a call that must succeed. */
    async call(name: string, input = {}, options = {}) {
      const { isError, content, structuredContent } = await raw(name, input, options)
      expect([isError, content[0].text]).toEqual([false, JSON.stringify(structuredContent)])
      return structuredContent
    },
    /** The text of a call that must fail. */
    async failure(name: string, input = {}): Promise<string> {
      const { isError, content } = await raw(name, input)
      expect([isError, content[0].text]).toEqual([true, expect.any(String)])
      return content[0].text
    },
    [Symbol.asyncDispose]: () => client.close(),
  }
}

export function overStdio({ env }: Home, flags = ['--template', 'base']) {
  const args = [CLI, 'mcp', 'serve', ...flags]
  return connect(new StdioClientTransport({ command: process.execPath, args, env, stderr: 'ignore' }))
}

export function overHttp(url: string, key: string) {
  const requestInit = { headers: { authorization: `Bearer ${key}` } }
  return connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }))
}
