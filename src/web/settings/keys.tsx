import { KeyRound, Plus } from 'lucide-react'
import { type ReactNode, useState } from 'react'
import { inline } from '../../protocol/plain-text.js'
import type { KeyInfo, NewKey } from '../../protocol/project-api.js'
import { call } from '../api/client.js'
import { useGet } from '../api/queries.js'
import { useGhosts } from '../ghosts/queries.js'
import { Code } from '../text/code.js'
import { Ask } from '../ui/dialog.js'
import { Check, Choice, Field, type Typed } from '../ui/form.js'
import { Item, Section } from '../ui/page.js'
import { Empty, Loaded } from '../ui/states.js'
import { Tag } from '../ui/tag.js'
import { When } from '../ui/time.js'

const DAYS = [
  ['', 'Never'],
  ['1', 'In a day'],
  ['30', 'In 30 days'],
  ['365', 'In a year'],
] as const

export function Keys(): ReactNode {
  const [[made, setMade], { data: ghosts = [] }] = [useState<NewKey>(), useGhosts()]
  async function create(typed: Typed): Promise<void> {
    const scope = typed('ghost') ? { ghost: typed('ghost') } : { project: typed('project') || undefined }
    const json = {
      ...scope,
      name: typed('name'),
      readOnly: typed('readOnly') !== '',
      expiresInMs: Number(typed('days')) * 86_400_000 || undefined,
    }
    setMade(await call<NewKey>('POST', '/keys', { json }))
  }
  const creating = (
    <Ask button="New key" look={{ kind: 'primary', icon: Plus }} title="New key" submit="Create" run={create}>
      <div className="pair">
        <Field label="Label" name="name" maxLength={100} />
        <Choice label="It expires" name="days" options={DAYS} />
      </div>
      <div className="pair">
        <Choice
          label="It reaches"
          name="ghost"
          options={[['', 'A whole project'], ...ghosts.map(({ name }) => [name, `Only ${name}`] as const)]}
        />
        <Field label="That project" name="project" placeholder="default" />
      </div>
      <Check label="It may only read" name="readOnly" />
    </Ask>
  )
  return (
    <Section title="Keys" action={creating}>
      {made && (
        <div className="note stack tight" role="status">
          <p>Copy the key now. It is not shown again.</p>
          <Code text={made.key} />
        </div>
      )}
      <Loaded from={useGet<KeyInfo[]>('/keys')}>
        {(keys) =>
          keys.length === 0 ? (
            <Empty icon={KeyRound} title="No keys">
              A key lets a program or another person use this daemon, at the port of <code>hutch serve</code>.
            </Empty>
          ) : (
            <ul className="list">
              {keys.map((key) => (
                <KeyItem key={key.id} {...key} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Section>
  )
}

const KeyItem = ({ id, name, project, ghost, readOnly, expiresAt }: KeyInfo): ReactNode => (
  <Item
    lead={<KeyRound />}
    title={inline(name) || id}
    about={
      <>
        {ghost ? `The ghost ${ghost}` : `The project ${project}`} · <span className="mono">{id}</span>
        {expiresAt && (
          <>
            {' '}
            · expires <When time={expiresAt} />
          </>
        )}
      </>
    }
  >
    {readOnly && <Tag>read only</Tag>}
    <Ask
      button="Revoke"
      title="Revoke this key?"
      submit="Revoke"
      isDangerous
      run={() => call('POST', '/keys/revoke', { json: { idOrKey: id } })}
    >
      <p>All that it has open is closed. Its sandboxes stay with the project.</p>
    </Ask>
  </Item>
)
