import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'
import * as z from 'zod'
import { onAbort } from '../protocol/deadline.js'
import { inline } from '../protocol/plain-text.js'
import type { ToolkitOptions } from '../sdk/toolkit/options.js'
import { Toolkit } from '../sdk/toolkit/toolkit.js'
import { Connection, MAX_MESSAGE_BYTES } from './connection.js'

/** Serves the program that started this one, as its owner, until the input ends or `signal` aborts. */
export async function serveStdio(options: ToolkitOptions, signal: AbortSignal): Promise<void> {
  const connection = new Connection(new Toolkit(options))
  const transport = new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: MAX_MESSAGE_BYTES })
  transport.onerror = (error) => {
    const problem = error instanceof z.core.$ZodError ? 'It is JSON, but no JSON-RPC 2.0 message.' : error.message
    const text = `The client's input cannot be read as MCP: ${inline(problem.slice(0, 200))}`
    options.onProgress?.({ level: 'notice', text })
  }
  await connection.open(transport)
  const close = (): void => void connection.close()
  process.stdin.once('end', close).once('close', close)
  using _ = onAbort(signal, close)
  await connection.closed
}
