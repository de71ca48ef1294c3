// Commands and terminals, as both the channel and the HTTP API carry them.
import * as z from 'zod'
import { commandSchema, envsSchema, guestPathSchema, timeoutSchema, userSchema, withoutNul } from './schemas.js'

const cells = z.number().int().min(1).max(10_000)
export const terminalSizeSchema = z.object({ cols: cells, rows: cells })
export type TerminalSize = z.output<typeof terminalSizeSchema>

export const pidSchema = z.number().int().positive()

export const commandRequestSchema = z.strictObject({
  /** With neither of these two, a login shell is started. */
  command: commandSchema.optional(),
  /** A program and its arguments, which no shell reads. */
  argv: z.array(withoutNul(100_000)).min(1).max(1024).optional(),
  cwd: guestPathSchema.optional(),
  envs: envsSchema.optional(),
  user: userSchema.optional(),
  timeoutMs: timeoutSchema.default(0),
  /** Whether the timeout kills only the command itself, and not all that it started. */
  sparesChildren: z.boolean().optional(),
  /** Whether its input stays open for writes. Otherwise it is empty. */
  stdin: z.boolean().optional(),
  /** Runs it on a terminal, all of whose output is stdout. */
  terminal: terminalSizeSchema.optional(),
  /** Whether it lives on when its caller goes away. */
  background: z.boolean().optional(),
})
export type CommandRequest = z.output<typeof commandRequestSchema>

export const commandInfoSchema = z.object({
  pid: pidSchema,
  /** Its first 1,000 characters. */
  command: z.string().max(1000),
  cwd: z.string().max(8192),
  user: userSchema,
  terminal: z.boolean(),
  startedAt: z.iso.datetime(),
})
export type CommandInfo = z.output<typeof commandInfoSchema>

/** All that a running command was started with. */
export const commandOriginSchema = z.object({
  pid: pidSchema,
  argv: z.array(z.string()),
  envs: envsSchema,
  cwd: z.string().max(8192),
})
export type CommandOrigin = z.output<typeof commandOriginSchema>

export type OutputName = 'stdout' | 'stderr'

/** `attached` comes first. `missed` says that some of the earlier output is no longer kept. */
export const commandOutputSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('attached'), pid: pidSchema, missed: z.boolean() }),
  z.object({ type: z.enum(['stdout', 'stderr']) }),
])
export type CommandOutput = z.output<typeof commandOutputSchema>

export const exitSchema = z.object({ exitCode: z.number().int(), timedOut: z.boolean() })
export type Exit = z.output<typeof exitSchema>

export const signalSchema = z.enum([
  ...(['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGABRT', 'SIGKILL', 'SIGUSR1', 'SIGUSR2', 'SIGPIPE', 'SIGALRM'] as const),
  ...(['SIGTERM', 'SIGCONT', 'SIGSTOP', 'SIGTSTP', 'SIGWINCH'] as const),
])
export type SignalName = z.output<typeof signalSchema>
