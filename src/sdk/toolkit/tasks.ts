import { deadline, timeoutError } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import { inline } from '../../protocol/plain-text.js'
import type { Client } from '../client.js'
import { Link } from '../sandbox/link.js'
import { Task } from './task.js'

export const MAX_RUNNING = 32
const MAX_ENDED = 32
const STOP_MS = 10_000

/** The background commands of one toolkit. */
export class Tasks {
  readonly #all = new Map<string, Task>()
  #count = 0

  constructor(private readonly client: Client) {}

  /** Oldest first. */
  list(): Task[] {
    return [...this.#all.values()]
  }

  async start(sandboxId: string, request: Task['request'], signal: AbortSignal): Promise<Task> {
    const ended = this.list().filter(({ isOver }) => isOver)
    if (this.#all.size - ended.length >= MAX_RUNNING)
      throw new HutchError('limit_exceeded', `${MAX_RUNNING} tasks are running already.`, 'End some with stop_task.')
    for (const { id } of ended.slice(0, -MAX_ENDED)) this.#all.delete(id)
    const task = new Task(`task-${++this.#count}`, new Link(sandboxId, () => this.client), request)
    this.#all.set(task.id, task)
    await task.started(signal).catch((error) => {
      this.#all.delete(task.id)
      throw error
    })
    return task
  }

  find(id: string): Task {
    const task = this.#all.get(id)
    if (task) return task
    throw new HutchError('not_found', `There is no task "${inline(id)}".`, 'list_tasks shows them.')
  }

  /** Kills those that still run. */
  async close(): Promise<void> {
    using limit = deadline(STOP_MS, timeoutError('Stopping a task', STOP_MS))
    await Promise.all(this.list().map((task) => task.stop(limit.signal).catch(() => task.abandon())))
  }
}
