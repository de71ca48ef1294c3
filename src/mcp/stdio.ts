import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'
import { onAbort } from '../protocol/deadline.js'
import type { ToolkitOptions } from '../sdk/toolkit/options.js'
import { Toolkit } from '../sdk/toolkit/toolkit.js'
import { Connection, MAX_MESSAGE_BYTES } from './connection.js'

/** Serves the program that started this one, as its owner, until the input ends or `signal` aborts. */
export async function serveStdio(options: ToolkitOptions, signal: AbortSignal): Promise<void> {
  const connection = new Connection(new Toolkit(options))
  const transport = new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: MAX_MESSAGE_BYTES })
  transport.onerror = ({ message }) =>
    options.onProgress?.({
      level: 'notice',
      text: `The client's input cannot be read as MCP: ${message.slice(0, 200)}`,
    })
  await connection.open(transport)
  const close = (): void => void connection.close()
  process.stdin.once('end', close).once('close', close)
  using _ = onAbort(signal, close)
  await connection.closed
}
