import { Plus, SquareTerminal, X } from 'lucide-react'
import { lazy, type ReactNode, Suspense } from 'react'
import { useSearchParams } from 'wouter'
import type { CommandInfo, CommandOutput } from '../../protocol/command-schemas.js'
import { call, path, stream } from '../api/client.js'
import { refresh, useReading } from '../api/queries.js'
import { Action } from '../ui/action.js'
import { Options } from '../ui/form.js'
import { Body } from '../ui/page.js'
import { Empty, Loaded, Waiting } from '../ui/states.js'
import type { OfSandbox } from './queries.js'

const Screen = lazy(() => import('./screen.js'))

/** A shell is the sandbox's own. It goes on when the page is left, and is found again by its process id. */
export function Terminals({ sandbox }: OfSandbox): ReactNode {
  const [params, setParams] = useSearchParams()
  const at = path`/sandboxes/${sandbox.id}/commands`
  const commands = useReading(`${at}/list`, (signal) => call<CommandInfo[]>('POST', `${at}/list`, { signal }))
  const pids = commands.data?.filter(({ terminal }) => terminal).map(({ pid }) => pid) ?? []
  const pid = pids.find((one) => `${one}` === params.get('pid')) ?? pids[0]

  async function start(): Promise<void> {
    const started = new AbortController()
    const json = { terminal: { cols: 80, rows: 24 }, background: true, stdin: true, envs: { TERM: 'xterm-256color' } }
    const made = await new Promise<number>((resolve, reject) => {
      const onData = (output: CommandOutput): unknown => output.type === 'attached' && resolve(output.pid)
      stream('POST', `${at}/start`, { json, signal: started.signal, onData }).catch(reject)
    })
    started.abort()
    setParams({ pid: `${made}` }, { replace: true })
  }

  if (pid === undefined) {
    return (
      <Body>
        <Loaded from={commands}>
          {() => (
            <Empty
              icon={SquareTerminal}
              title="No terminal is open"
              action={
                <Action kind="primary" icon={Plus} run={start}>
                  Open a terminal
                </Action>
              }
            >
              Its shell keeps running when you leave this page.
            </Empty>
          )}
        </Loaded>
      </Body>
    )
  }
  return (
    <div className="terminals">
      <div className="row">
        <select aria-label="Terminal" value={pid} onChange={({ target }) => setParams({ pid: target.value })}>
          <Options of={pids.map((one) => [`${one}`, `Shell ${one}`])} />
        </select>
        <span className="grow muted small">
          <span className="wide-only">
            <kbd>Shift</kbd> <kbd>Tab</kbd> leaves the terminal.
          </span>
        </span>
        <Action icon={Plus} label="Open a further terminal" run={start} />
        <Action icon={X} label="End this terminal" run={() => call('POST', `${at}/kill`, { json: { pid } })} />
      </div>
      <Suspense fallback={<Waiting />}>
        <Screen key={pid} at={at} pid={pid} onExit={forget} />
      </Suspense>
    </div>
  )
}

const forget = (at: string): unknown => refresh(`${at}/list`)
