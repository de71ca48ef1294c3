import type { IncomingMessage, ServerResponse } from 'node:http'
import type { ToolDefinition } from '../../protocol/schemas.js'
import type { Outcome } from '../../protocol/turn-api.js'

export interface Tools {
  definitions: ToolDefinition[]
  call(name: string, input: Record<string, unknown>, signal: AbortSignal): Promise<Outcome>
}

/** It keeps no state, so a harness's one connection serves every turn. */
export async function serveMcp(
  tools: Tools,
  [request, response]: [IncomingMessage, ServerResponse],
  body: unknown,
  signal: AbortSignal,
): Promise<void> {
  const [{ Server }, { StreamableHTTPServerTransport }, types] = await Promise.all([
    import('@modelcontextprotocol/sdk/server/index.js'),
    import('@modelcontextprotocol/sdk/server/streamableHttp.js'),
    import('@modelcontextprotocol/sdk/types.js'),
  ])
  const server = new Server({ name: 'hutch', version: '1' }, { capabilities: { tools: {} } })
  server.setRequestHandler(types.ListToolsRequestSchema, () => ({ tools: tools.definitions }))
  server.setRequestHandler(types.CallToolRequestSchema, async ({ params }) => {
    const { output, isError } = await tools.call(params.name, params.arguments ?? {}, signal)
    return { content: [{ type: 'text', text: output }], isError }
  })
  response.once('close', () => void server.close())
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined })
  await server.connect(transport)
  await transport.handleRequest(request, response, body)
}
