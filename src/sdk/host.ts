import type { ModelsInfo, SetupReport, Variables } from '../protocol/api.js'
import type { OnProgress, Progress } from '../protocol/events.js'
import type { Environment } from '../protocol/home.js'
import { Client } from './client.js'
import { stopDaemon } from './daemon.js'

/** The machine that the daemon runs on: what `hutch doctor` and `hutch stop` drive. */
export class Host {
  readonly #client: Client

  constructor(private readonly env: Environment = process.env) {
    this.#client = new Client(env)
  }

  report(): Promise<SetupReport> {
    return this.#client.json('GET', '/setup')
  }

  missingPackages(): Promise<string[]> {
    return this.#client.json('GET', '/setup/missing-packages')
  }

  /** Builds all that the first sandbox would have to wait for. */
  async prepare(options: { probeAgain: boolean; onProgress: OnProgress }): Promise<void> {
    const steps = await this.#client.stream<Progress>('POST', '/setup', { json: { probeAgain: options.probeAgain } })
    for await (const { head } of steps) options.onProgress(head)
  }

  /** Whether a turn would find a model without being told one. */
  async hasModel(): Promise<boolean> {
    const { model, providers } = await this.#client.json<ModelsInfo>('GET', '/models')
    return (
      model !== undefined || providers.some(({ keyVariables }) => keyVariables.some((name) => this.env[name]?.trim()))
    )
  }

  /** Returns whether a daemon was running. */
  stop(): Promise<boolean> {
    return stopDaemon(this.#client.withoutStarting())
  }
}

/** Those of this client's variables that some provider reads. */
export async function providerVariables(client: Client, env: Environment): Promise<Variables> {
  const { providers } = await client.json<ModelsInfo>('GET', '/models')
  const names = providers.flatMap(({ keyVariables, urlVariable }) => [
    ...keyVariables,
    ...(urlVariable ? [urlVariable] : []),
  ])
  return Object.fromEntries(names.flatMap((name) => (env[name] ? [[name, env[name]]] : [])))
}
