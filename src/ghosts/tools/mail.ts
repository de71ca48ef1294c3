import * as z from 'zod'
import type { PackTool } from '../../broker/mcp/toolbox.js'
import { draftSchema, type Mail } from '../../protocol/ghosts/mail-api.js'
import { type Address, letterOf, type Post } from '../post.js'
import { tool } from './tool.js'

/** Even at their longest, this many fit in one result. */
const AT_ONCE = 3
const MAX_CHARACTERS = 60_000

/** How far down a chain of mail a turn is. */
export interface Chain {
  readonly hops: number
  onRead(mail: Mail): void
}

export function mailTools(post: Post, self: Address, chain: Chain): PackTool[] {
  /** Only what the model is shown is marked as read. */
  function show(mails: Mail[]): string {
    const letters: string[] = []
    for (const mail of mails) {
      if (letters.length >= AT_ONCE && letters.join('').length + letterOf(mail).length > MAX_CHARACTERS) break
      letters.push(letterOf(mail))
      chain.onRead(post.mark(self, mail.id, true))
    }
    const rest = mails.length - letters.length
    return [...letters, ...(rest > 0 ? [`[${rest} more did not fit.]`] : [])].join('\n\n') || 'There is no unread mail.'
  }
  const draft = {
    to: z.array(z.string()).optional().describe('Names of ghosts, or "owner". A reply needs none.'),
    subject: z.string().optional().describe('Up to 200 characters. A reply needs none.'),
    body: z.string().describe('Up to 10,000 characters.'),
    reply_to: z.string().optional().describe('The id of the mail that this answers.'),
    urgent: z.boolean().optional().describe('Wakes or interrupts a ghost. Other mail waits for its next turn.'),
  }
  return [
    tool(
      'mail__send',
      'Write to your owner or to other ghosts. Send no mere thanks.',
      draft,
      ({ reply_to, ...rest }) => {
        const { id, to } = post.send(self, draftSchema.parse({ ...rest, replyTo: reply_to }), chain.hops)
        return `Sent to ${to.join(', ')} as ${id}.`
      },
    ),
    tool(
      'mail__read',
      'Read your unread mail, oldest first. With the id of a mail, read its thread, newest first.',
      { id: z.string().optional() },
      ({ id }) => show((id ? post.thread(self, id) : post.list(self, { unread: true, limit: 500 })).reverse()),
    ),
  ]
}
