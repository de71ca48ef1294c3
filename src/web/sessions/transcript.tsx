import { MessageCircle } from 'lucide-react'
import { Fragment, type ReactNode } from 'react'
import type { QueuedMessage } from '../../protocol/turn-api.js'
import { call, path } from '../api/client.js'
import { useGet } from '../api/queries.js'
import { Composer, type Outgoing } from '../transcript/composer.js'
import { Conversation } from '../transcript/conversation.js'
import { useLog } from '../transcript/log.js'
import { Said, TurnView } from '../transcript/turn-view.js'
import { Action } from '../ui/action.js'
import { Empty, Waiting } from '../ui/states.js'
import { beginTurn } from './own-turns.js'
import { type OfSession, useActivity, useTurns } from './queries.js'

export function Transcript({ session: { id } }: OfSession): ReactNode {
  const at = path`/sessions/${id}`
  const [[view, log], { data: prompts }, activity] = [useLog(id, `${at}/events`), useTurns(id), useActivity(id)]
  const { data: queue = [] } = useGet<QueuedMessage[]>(`${at}/messages`, { everyMs: activity ? 1000 : false })
  const turns = new Map(view.turns?.map((turn) => [turn.number, turn]))
  const first = view.hasEarlier ? (view.turns?.[0]?.number ?? 0) : 0

  const send = ({ text, attachments, mode }: Outgoing): Promise<void> =>
    activity && attachments.length === 0
      ? call('POST', `${at}/messages`, { json: { text, mode: mode === 'queue' ? mode : undefined } })
      : beginTurn(id, { prompt: text, attachments })

  return (
    <>
      <Conversation view={prompts ? view : { ...view, turns: undefined }} log={log}>
        {prompts?.length === 0 && (
          <Empty icon={MessageCircle} title="No turn yet">
            Its sandbox has a copy of the folder.
          </Empty>
        )}
        {/* The log also has the turns that a rewind has undone. */}
        {prompts
          ?.filter(({ turn }) => turn >= first)
          .map(({ turn: number, prompt, attachments }) => {
            const turn = turns.get(number)
            return (
              <Fragment key={number}>
                {prompt && <Said text={prompt} attachments={attachments} />}
                {turn && <TurnView turn={turn} artifacts={`${at}/artifacts`} />}
              </Fragment>
            )
          })}
        {activity === 'working' && <Waiting>Working</Waiting>}
        {queue.map((message) => (
          <Said key={message.id} text={message.text} note="Queued">
            {!activity && (
              <Action kind="quiet" run={() => beginTurn(id, { prompt: message.text, queuedId: message.id })}>
                Send now
              </Action>
            )}
            <Action kind="quiet" run={() => call('DELETE', at + path`/messages/${message.id}`)}>
              Take back
            </Action>
          </Said>
        ))}
      </Conversation>
      <Composer
        to={at}
        placeholder="Go on with this session"
        isWorking={activity !== undefined}
        send={send}
        stop={() => call('POST', `${at}/cancel`)}
      />
    </>
  )
}
