import { ScrollText } from 'lucide-react'
import { type ReactNode, useState } from 'react'
import { useSearchParams } from 'wouter'
import type { AuditEntry } from '../../protocol/audit-api.js'
import { AUDIT_KINDS } from '../../protocol/audit-kinds.js'
import { inline, visible } from '../../protocol/plain-text.js'
import { stream } from '../api/client.js'
import { useReading } from '../api/queries.js'
import { formatTime } from '../text/format.js'
import { Button } from '../ui/button.js'
import { Fold } from '../ui/fold.js'
import { Options } from '../ui/form.js'
import { Facts } from '../ui/page.js'
import { Empty, Loaded } from '../ui/states.js'
import { State } from '../ui/tag.js'
import { When } from '../ui/time.js'
import type { Agent } from './agent.js'

const AT_ONCE = 100

async function read(query: string, signal: AbortSignal): Promise<AuditEntry[]> {
  const entries: AuditEntry[] = []
  await stream<AuditEntry>('GET', query, { signal, onData: (entry) => entries.push(entry) })
  return entries.reverse()
}

export function AuditLog({ filter = {} }: { filter?: Agent['filter'] }): ReactNode {
  const [[params, setParams], [last, setLast]] = [useSearchParams(), useState(AT_ONCE)]
  const chosen = Object.fromEntries(['kind', 'verdict', 'target'].map((name) => [name, params.get(name) ?? '']))
  const given = (values: object): string[][] => Object.entries(values).filter(([, value]) => value)
  const query = `/audit?${new URLSearchParams(given({ ...chosen, ...filter, last }))}`
  const bind = (name: string): object => ({
    value: chosen[name],
    onChange: ({ target }: { target: HTMLInputElement }) =>
      setParams(new URLSearchParams(given({ ...chosen, [name]: target.value })), { replace: true }),
  })
  return (
    <>
      <search className="row">
        <input
          className="grow"
          type="search"
          aria-label="Target"
          placeholder="Host, model or command"
          {...bind('target')}
        />
        <select aria-label="Kind" {...bind('kind')}>
          <Options of={[['', 'Every kind'], ...AUDIT_KINDS]} />
        </select>
        <select aria-label="Verdict" {...bind('verdict')}>
          <Options of={[['', 'Any verdict'], 'allowed', 'denied']} />
        </select>
      </search>
      <Loaded from={useReading(query, (signal) => read(query, signal), { everyMs: 3000 })}>
        {(entries) =>
          entries.length === 0 ? (
            <Empty icon={ScrollText} title={given(chosen).length > 0 ? 'Nothing matches' : 'Nothing has left'}>
              Each model call, connection, use of a secret and approval is written down here, with the rule that decided
              it.
            </Empty>
          ) : (
            <>
              <div className="list">
                {entries.map((entry) => (
                  <Entry key={entry.seq} {...entry} />
                ))}
              </div>
              {entries.length === last && <Button onClick={() => setLast(last + 2 * AT_ONCE)}>Show older ones</Button>}
            </>
          )
        }
      </Loaded>
    </>
  )
}

function Entry({ time, kind, target, verdict, rule, detail, project, sandboxId, sessionId }: AuditEntry): ReactNode {
  const facts = { target, time: formatTime(time), rule, project, sandbox: sandboxId, session: sessionId, ...detail }
  const summary = (
    <>
      <span className="kind muted small">{kind}</span>
      <span className="clip mono">{inline(target.slice(0, 200))}</span>
      <span className="muted small wide-only">
        <When time={time} />
      </span>
      <State of={verdict} />
    </>
  )
  return (
    <Fold className="entry" summary={summary}>
      <Facts of={Object.fromEntries(Object.entries(facts).map(([name, value]) => [name, visible(`${value ?? ''}`)]))} />
    </Fold>
  )
}
