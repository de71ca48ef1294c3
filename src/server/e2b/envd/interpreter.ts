// The code interpreter's cells and contexts.
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response'
import { Hono } from 'hono'
import * as z from 'zod'
import {
  type CellOutput,
  cellSchema,
  contextIdSchema,
  type Language,
  languageSchema,
} from '../../../protocol/code-schemas.js'
import { HutchError } from '../../../protocol/errors.js'
import { inline } from '../../../protocol/plain-text.js'
import { envsSchema, guestPathSchema } from '../../../protocol/schemas.js'
import type { Sandbox } from '../../../sandboxes/sandbox.js'
import { clientSignal } from '../../http.js'
import { outletOf } from '../../streams.js'
import { bodyOf } from '../adapter.js'
import { textOf, unsupported } from '../failures.js'
import { resultOf } from './results.js'
import { type Inside, offering, type Visit } from './visit.js'

/** Clients drop a line of a type that they do not know, and a connection that is silent for five minutes. */
const KEEP_ALIVE_MS = 60_000

const executeSchema = z.object({
  code: cellSchema.shape.code,
  context_id: z.string().optional(),
  language: z.string().optional(),
  env_vars: envsSchema.optional(),
})

const contextSchema = z.object({ language: z.string().optional(), cwd: guestPathSchema.optional() })

function languageOf(text = 'python'): Language {
  const name = text.trim().toLowerCase()
  const { data } = languageSchema.safeParse({ js: 'javascript', ts: 'typescript' }[name] ?? name)
  if (data) return data
  throw unsupported(`kernel for "${inline(text)}"`, `Use one of ${languageSchema.options.join(', ')}.`)
}

/** It is asked before a cell is sent, since a reply that has begun can no longer be a 404. */
async function existing(c: Visit, id: string): Promise<string> {
  const isDefault = languageSchema.safeParse(id).success
  const contexts = isDefault ? [] : await offering(c, 'code').call('code.list', null, { signal: clientSignal(c) })
  if (isDefault || contexts.some((context) => context.id === id)) return contextIdSchema.parse(id)
  throw new HutchError('not_found', `There is no context "${inline(id)}".`, 'Create another.')
}

/** A client has a class for a reply that breaks off only if the sandbox no longer runs. Else the cell must say why. */
async function failureOf(sandbox: Sandbox, thrown: unknown): Promise<{ name: string; value: string }> {
  const error = HutchError.from(thrown)
  if (error.code === 'missing_dependency') return { name: 'KernelError', value: textOf(error) }
  if (error.code !== 'channel_reset' || (await sandbox.alone(async () => sandbox.record.paused))) throw error
  const value = 'The sandbox was forked or saved while the cell ran. The cell goes on, but its output is lost.'
  return { name: 'OutputLost', value }
}

export function interpreterRoutes(): Hono<Inside> {
  const app = new Hono<Inside>()
  const counts = new WeakMap<Sandbox, Map<string, number>>()

  function count(sandbox: Sandbox, contextId: string): number {
    const own = counts.get(sandbox) ?? new Map<string, number>()
    const next = (own.get(contextId) ?? 0) + 1
    counts.set(sandbox, own.set(contextId, next))
    return next
  }

  app.post('/execute', async (c) => {
    const { code, context_id: id, language, env_vars: envs } = await bodyOf(c, executeSchema)
    const sandbox = offering(c, 'code')
    const contextId = id === undefined ? languageOf(language) : await existing(c, id)
    const { write, signal } = outletOf(c, { 'content-type': 'application/x-ndjson' })
    const send = (line: object): Promise<void> => write(`${JSON.stringify(line)}\n`)
    const decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() }
    const print = async (type: keyof typeof decoders, bytes?: Buffer): Promise<void> => {
      const text = decoders[type].decode(bytes, { stream: bytes !== undefined })
      if (text) await send({ type, text, timestamp: Date.now() * 1e6 })
    }
    const onOutput = ({ head, body }: { head: CellOutput; body: Buffer }): Promise<void> =>
      head.type === 'result' ? send(resultOf(head)) : head.type === 'error' ? send(head) : print(head.type, body)

    await send({ type: 'number_of_executions', execution_count: count(sandbox, contextId) })
    const pulse = setInterval(() => send({ type: 'keepalive' }).catch(() => {}), KEEP_ALIVE_MS)
    // A client that gives up interrupts the cell.
    await sandbox
      .call('code.run', { contextId, code, envs, structures: true, timeoutMs: 0 }, { signal, onOutput, timeoutMs: 0 })
      .catch(async (thrown) => send({ type: 'error', ...(await failureOf(sandbox, thrown)), traceback: '' }))
      .finally(() => clearInterval(pulse))
    await Promise.all([print('stdout'), print('stderr')])
    await send({ type: 'end_of_execution' })
    c.env.outgoing.end()
    return RESPONSE_ALREADY_SENT
  })

  app.post('/contexts', async (c) => {
    const { language, cwd } = await bodyOf(c, contextSchema)
    const request = { language: languageOf(language), cwd }
    return c.json(await offering(c, 'code').call('code.create', request, { signal: clientSignal(c) }))
  })

  app.get('/contexts', async (c) =>
    c.json(await offering(c, 'code').call('code.list', null, { signal: clientSignal(c) })),
  )

  const ending =
    (name: 'code.remove' | 'code.restart') =>
    async (c: Visit): Promise<Response> => {
      const contextId = await existing(c, c.req.param('id') ?? '')
      await offering(c, 'code').call(name, { contextId }, { signal: clientSignal(c) })
      counts.get(c.var.sandbox)?.delete(contextId)
      return c.json(null)
    }
  app.delete('/contexts/:id', ending('code.remove'))
  app.post('/contexts/:id/restart', ending('code.restart'))

  return app
}
