import { Hono } from 'hono'
import * as z from 'zod'
import {
  type CommandOutput,
  commandRequestSchema,
  type Exit,
  pidSchema,
  terminalSizeSchema,
} from '../../../protocol/command-schemas.js'
import { HutchError } from '../../../protocol/errors.js'
import { type Packet, toPackets } from '../../../protocol/packets.js'
import { envsSchema } from '../../../protocol/schemas.js'
import type { Sandbox } from '../../../sandboxes/sandbox.js'
import { validated } from '../../http.js'
import { recoding } from '../failures.js'
import { homeOf, resolvePath } from './paths.js'
import { messagesIn, type Replies, serverStream, streamed, timeoutOf, unary } from './rpc.js'
import { type Inside, offering, pathSchema, userOf, type Visit } from './visit.js'

const ptySchema = z.object({ size: terminalSizeSchema })

const startSchema = z.object({
  process: z.object({
    cmd: z.string(),
    args: z.array(z.string()).default([]),
    envs: envsSchema.optional(),
    cwd: pathSchema,
  }),
  pty: ptySchema.optional(),
  /** Clients that are older than this field expect it open. */
  stdin: z.boolean().default(true),
})

const ofProcess = z.object({ process: z.object({ pid: pidSchema }) })

const inputSchema = z
  .object({ stdin: z.string().optional(), pty: z.string().optional() })
  .transform(({ stdin, pty }) => Buffer.from(stdin ?? pty ?? '', 'base64'))

const inputEventSchema = z.object({ start: ofProcess.optional(), data: z.object({ input: inputSchema }).optional() })

const signalSchema = ofProcess.extend({ signal: z.literal(['SIGNAL_SIGTERM', 'SIGNAL_SIGKILL', 15, 9]) })

const KEEP_ALIVE = { event: { keepalive: {} } }

const sandboxOf = (c: Visit): Sandbox => offering(c, 'commands', 'terminal')

export function processRoutes(): Hono<Inside> {
  const app = new Hono<Inside>().basePath('/process.Process')

  app.post(
    '/Start',
    serverStream(startSchema, KEEP_ALIVE, async ({ process: { cmd, args, envs, cwd }, pty, stdin }, c, replies) => {
      const [sandbox, user] = [offering(c, pty ? 'terminal' : 'commands'), userOf(c)]
      const isAtHome = sandbox.record.cwd === homeOf(sandbox.record.user ?? 'user')
      const request = validated(commandRequestSchema, {
        ...{ argv: [cmd, ...args], envs, user, stdin, terminal: pty?.size },
        cwd: resolvePath(cwd || (isAtHome ? '~' : ''), user),
        // It outlives its client, but not the client's deadline.
        ...{ background: true, timeoutMs: timeoutOf(c), sparesChildren: true },
      })
      const exit = sandbox.call('commands.start', request, following(replies, pty !== undefined))
      await finish(await exit.catch(recoding('not_found', 'invalid_argument')), replies)
    }),
  )

  app.post(
    '/Connect',
    serverStream(ofProcess, KEEP_ALIVE, async ({ process: { pid } }, c, replies) => {
      const sandbox = sandboxOf(c)
      const running = await sandbox.call('commands.list', null, { signal: replies.signal })
      const isTerminal = running.some((command) => command.pid === pid && command.terminal)
      await finish(
        await sandbox.call('commands.attach', { pid, fromNow: true }, following(replies, isTerminal)),
        replies,
      )
    }),
  )

  app.post(
    '/List',
    unary(z.object({}), async (_, c, signal) => {
      const origins = await sandboxOf(c).call('commands.origins', null, { signal })
      return {
        processes: origins.map(({ pid, argv: [cmd, ...args], ...rest }) => ({ pid, config: { cmd, args, ...rest } })),
      }
    }),
  )

  app.post(
    '/Update',
    unary(ofProcess.extend({ pty: ptySchema.optional() }), async ({ process, pty }, c, signal) => {
      if (pty) await sandboxOf(c).call('commands.resize', { ...process, ...pty.size }, { signal })
      return {}
    }),
  )

  app.post(
    '/SendInput',
    unary(ofProcess.extend({ input: inputSchema }), ({ process, input }, c, signal) =>
      write(c, process.pid, input, signal),
    ),
  )

  app.post(
    '/CloseStdin',
    unary(ofProcess, ({ process }, c, signal) => write(c, process.pid, 'end', signal)),
  )

  app.post('/StreamInput', (c) =>
    streamed(c, async ({ send, signal }) => {
      let pid: number | undefined
      for await (const { start, data } of messagesIn(c, inputEventSchema)) {
        pid ??= start?.process.pid
        if (!pid) throw new HutchError('invalid_argument', 'The input names no process.', 'Send its start first.')
        if (start || data) await write(c, pid, data?.input ?? Buffer.alloc(0), signal)
      }
      await send({})
    }),
  )

  app.post(
    '/SendSignal',
    unary(signalSchema, async ({ process: { pid }, signal: name }, c, signal) => {
      const wasRunning = await (name === 'SIGNAL_SIGKILL' || name === 9
        ? sandboxOf(c).call('commands.kill', { pid }, { signal })
        : sandboxOf(c).call('commands.signal', { pid, signal: 'SIGTERM' }, { signal }))
      if (wasRunning) return {}
      throw new HutchError('not_found', `There is no command with the process id ${pid}.`, 'It may have exited.')
    }),
  )

  return app
}

function following({ send, signal }: Replies, isTerminal: boolean) {
  const onOutput = ({ head, body }: Packet<CommandOutput>): Promise<void> =>
    send({
      event:
        head.type === 'attached'
          ? { start: { pid: head.pid } }
          : { data: { [isTerminal ? 'pty' : head.type]: body.toString('base64') } },
    })
  return { signal, onOutput, timeoutMs: 0 }
}

async function finish({ exitCode, timedOut }: Exit, { send }: Replies): Promise<void> {
  if (timedOut) throw new HutchError('timeout', 'The command was killed at its timeout.', 'Give it a longer timeoutMs.')
  const status = `exit status ${exitCode}`
  await send({ event: { end: { exitCode, exited: true, status, error: exitCode === 0 ? undefined : status } } })
}

async function write(c: Visit, pid: number, bytes: Buffer | 'end', signal: AbortSignal): Promise<object> {
  const input = toPackets(bytes === 'end' ? [] : [bytes])
  await sandboxOf(c).call('commands.write', { pid, end: bytes === 'end' }, { signal, input, timeoutMs: 0 })
  return {}
}
