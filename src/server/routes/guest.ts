// The guest's operations that a sandbox's owner may call. Their routes are made from the schemas of the channel.
import { createRoute, type OpenAPIHono } from '@hono/zod-openapi'
import type { Context } from 'hono'
import * as z from 'zod'
import { atPathSchema } from '../../protocol/file-schemas.js'
import { type GuestOperations, guestOperations } from '../../protocol/operations.js'
import { PACKETS_TYPE, type Packet, toPackets } from '../../protocol/packets.js'
import type { Operation } from '../../protocol/peer.js'
import { guestRoute } from '../../protocol/sandbox-names.js'
import { portSchema } from '../../protocol/schemas.js'
import type { Core } from '../core.js'
import { answersJson, byId, clientSignal, type Env, jsonBody, packetsIn, rawBody, router } from '../http.js'
import { answersStream, stream } from '../streams.js'
import { usableSandbox } from './sandboxes.js'

interface Offer {
  summary: string
  /** For an operation whose input is the body. Its request is then the query. */
  query?: z.ZodObject
}

const fromText = (schema: z.ZodNumber) => z.coerce.number().pipe(schema)

const OFFERS = {
  'files.list': { summary: 'List a folder' },
  'files.stat': { summary: 'Describe a path, without following a symlink' },
  'files.exists': { summary: 'Tell whether a path exists' },
  'files.read': { summary: 'Read a file' },
  'files.write': { summary: 'Write a file', query: atPathSchema },
  'files.mkdir': { summary: 'Make a folder and those above it' },
  'files.remove': { summary: 'Remove a file or a folder' },
  'files.move': { summary: 'Move a file or a folder' },
  'files.search': { summary: 'Search the text of files' },
  'files.watch': { summary: 'Watch a folder' },
  'files.download': { summary: 'Copy a file or a folder out' },
  'files.upload': { summary: 'Copy a file or a folder in', query: atPathSchema },
  'commands.start': { summary: 'Start a command or a terminal, and follow it' },
  'commands.attach': { summary: 'Follow a command again' },
  'commands.list': { summary: 'List the running commands' },
  'commands.write': {
    summary: "Write to a command's input",
    query: z.object({ pid: fromText(z.number().int().positive()), end: z.stringbool().default(false) }),
  },
  'commands.resize': { summary: 'Resize a terminal' },
  'commands.signal': { summary: "Signal a command's process group" },
  'commands.kill': { summary: 'Kill a command and all that it started' },
  'code.run': { summary: 'Run a cell of code' },
  'code.create': { summary: 'Create a code context' },
  'code.list': { summary: 'List the code contexts' },
  'code.interrupt': { summary: 'Interrupt the running cell of a context' },
  'code.restart': { summary: 'Restart a context without its state' },
  'code.remove': { summary: 'Remove a context' },
  'ports.connect': { summary: 'Open a TCP connection to a port', query: z.object({ port: fromText(portSchema) }) },
} satisfies Partial<Record<keyof GuestOperations, Offer>>

/** The guest ends a command or a cell at its timeout. This is how much longer the host waits for word of that. */
const GRACE_MS = 60 * 60_000

export function guestRoutes(core: Core): OpenAPIHono<Env> {
  const app = router()
  for (const [name, { summary, query }] of Object.entries(OFFERS) as [keyof GuestOperations, Offer][]) {
    const operation: Operation = guestOperations[name]
    const { request, input, output, result } = operation
    const takes = query
      ? { query, body: bodyFor(input) }
      : request instanceof z.ZodNull
        ? {}
        : { body: jsonBody(request) }
    const route = createRoute({
      method: 'post',
      path: guestRoute('{id}', name),
      summary,
      request: { params: byId, ...takes },
      responses: output ? answersStream(summary, output, result) : answersJson(summary, result),
    })
    app.openapi(route, (c) => relay(core, c, name, c.req.valid((query ? 'query' : 'json') as never) ?? null) as never)
  }
  return app
}

const bodyFor = (input: Operation['input']) =>
  input instanceof z.ZodNull ? rawBody : { content: { [PACKETS_TYPE]: { schema: input ?? z.null() } } }

/** The request has been checked against the schema of the operation that `name` names. */
async function relay(
  core: Core,
  c: Context<Env>,
  name: keyof GuestOperations,
  request: { user?: string; timeoutMs?: number } | null,
): Promise<Response> {
  const sandbox = usableSandbox(core, c)
  if (request?.user === 'root') sandbox.require('users')
  const { input, output }: Operation = guestOperations[name]
  const call = (signal: AbortSignal, onOutput?: (packet: Packet<unknown>) => Promise<void>): Promise<unknown> =>
    sandbox.call(name, request as never, {
      signal,
      onOutput,
      input: input && (inputOf(c, input) as AsyncIterable<never>),
      ...((input || output) && { timeoutMs: request?.timeoutMs ? request.timeoutMs + GRACE_MS : 0 }),
    })
  if (!output) return c.json(await call(clientSignal(c)))
  return stream(c, ({ send, signal }) => call(signal, ({ head, body }) => send(head, body)))
}

function inputOf(c: Context<Env>, schema: z.ZodType): AsyncIterable<Packet<unknown>> {
  if (schema instanceof z.ZodNull) return toPackets(c.env.incoming.iterator({ destroyOnReturn: false }))
  return packetsIn(c, schema, { headBytes: 64 * 1024, bodyBytes: 256 * 1024 })
}
