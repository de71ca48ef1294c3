import * as z from 'zod'
import { until } from '../../../protocol/deadline.js'
import { HutchError } from '../../../protocol/errors.js'
import type { Call } from '../call.js'
import { type Holdings, isGone } from '../holdings.js'
import { Printout } from '../printout.js'
import type { Task } from '../task.js'
import { MAX_RUNNING } from '../tasks.js'
import {
  CUT,
  DESTROYS,
  declare,
  envs,
  inMs,
  LOOKS,
  printed,
  RUNS,
  sandboxId,
  timeoutSeconds,
  waitSeconds,
} from './declaration.js'

const command = {
  command: z.string().min(1).describe('A line of shell, or a script.'),
  cwd: z.string().optional().describe("Default: the sandbox's working folder."),
  envs,
  sandbox_id: sandboxId,
}

export const runCommand = declare({
  title: 'Run a command',
  description: `Runs a shell command in an isolated Linux sandbox, which is not the user's machine, and waits for it. Each call is a new shell with no terminal; files stay. The sandbox reaches only the hosts that its owner has allowed. ${CUT} For a server or a long job, use start_task.`,
  annotations: RUNS,
  input: z.strictObject({
    ...command,
    stdin: z.string().optional().describe('All of its input.'),
    timeout_seconds: timeoutSeconds.describe('After this it is killed, with all that it started.'),
  }),
  output: z.object({ exit_code: z.number(), ...printed, timed_out: z.boolean(), sandbox_id: z.string() }),
  async run({ command, cwd, sandbox_id, timeout_seconds, ...options }, call, { holdings }) {
    const sandbox = await holdings.use(sandbox_id, call)
    const printout = new Printout()
    const { exitCode, timedOut } = await sandbox.commands.run(command, {
      ...{ ...options, cwd: cwd || undefined, timeoutMs: inMs(timeout_seconds), signal: call.signal },
      ...printout.listeners(call.report),
    })
    return { exit_code: exitCode, ...printout.fields, timed_out: timedOut, sandbox_id: sandbox.id }
  },
})

const taskId = z.string().trim().max(100)

const status = z.object({
  task_id: z.string(),
  state: z.enum(['running', 'paused', 'exited', 'lost']).describe('read_task takes a paused one up again.'),
  exit_code: z.number().optional(),
  problem: z.string().optional().describe('Why it is lost.'),
  sandbox_id: z.string(),
})

const news = status.extend(printed)

function statusOf({ id, end, isPaused, sandboxId }: Task): z.input<typeof status> {
  const ids = { task_id: id, sandbox_id: sandboxId }
  if (isPaused) return { ...ids, state: 'paused' }
  if (end instanceof HutchError) return { ...ids, state: 'lost', problem: end.message }
  return { ...ids, state: end ? 'exited' : 'running', exit_code: end?.exitCode }
}

/** Attending to a task is a use of its sandbox, which is resumed, and must not end as an idle one does. */
async function attend(task: Task, call: Call, holdings: Holdings): Promise<void> {
  if (task.isOver) return
  // If it has gone, the task says so.
  await holdings.use(task.sandboxId, call).catch((error) => isGone(error) || Promise.reject(error))
  await task.rejoin(call.signal)
}

export const startTask = declare({
  title: 'Start a background task',
  description: `Starts a shell command in a sandbox and returns at once, for a server or a long job. Use no "&". read_task gives its output. It runs until it exits, stop_task is called or this connection ends. ${MAX_RUNNING} may run at a time.`,
  annotations: RUNS,
  input: z.strictObject(command),
  output: status,
  async run({ sandbox_id, cwd, ...request }, call, { holdings, tasks }) {
    const { id } = await holdings.use(sandbox_id, call)
    return statusOf(await tasks.start(id, { ...request, cwd: cwd || undefined, timeoutMs: 0 }, call.signal))
  },
})

export const readTask = declare({
  title: 'Read a background task',
  description: `Gives a task's state, and its output since it was last read. ${CUT}`,
  annotations: LOOKS,
  input: z.strictObject({
    task_id: taskId,
    wait_seconds: waitSeconds(0).describe('How long to wait for it to exit. It goes on after that.'),
  }),
  output: news,
  async run({ task_id, wait_seconds }, call, { holdings, tasks }) {
    const task = tasks.find(task_id)
    await attend(task, call, holdings)
    task.listeners.add(call.report)
    await call
      .waitFor(inMs(wait_seconds), (signal) => until(task.ended, signal))
      .finally(() => task.listeners.delete(call.report))
    return { ...statusOf(task), ...task.take() }
  },
})

export const stopTask = declare({
  title: 'Stop a background task',
  description: 'Kills a task with all that it started, and gives the rest of its output.',
  annotations: DESTROYS,
  input: z.strictObject({ task_id: taskId }),
  output: news,
  async run({ task_id }, call, { holdings, tasks }) {
    const task = tasks.find(task_id)
    await attend(task, call, holdings)
    await task.stop(call.signal)
    return { ...statusOf(task), ...task.take() }
  },
})

export const listTasks = declare({
  title: 'List background tasks',
  description: 'Lists the tasks that start_task has started, oldest first.',
  annotations: LOOKS,
  input: z.strictObject({}),
  output: z.object({ tasks: z.array(status.extend({ command: z.string().describe('Its first 200 characters.') })) }),
  run: async (_, __, { tasks }) => ({
    tasks: tasks
      .list()
      .map((task) => ({ ...statusOf(task), command: task.request.command.slice(0, 200).toWellFormed() })),
  }),
})
