import type { GhostInfo } from '../../../protocol/ghosts/ghost-api.js'
import type { Line } from '../text/line.js'
import { Note } from '../transcript/messages.js'
import type { Transcript } from '../transcript/transcript.js'

const banner = (...lines: Line[]): Note => new Note(['◆ ', 'magenta'], lines)

export function greet(transcript: Transcript, { name }: GhostInfo): void {
  transcript.add(
    banner([[name, 'bold']], [['It goes on when you leave. Ctrl-G lists the ghosts, and /help the rest.', 'dim']]),
  )
}

export function welcome(transcript: Transcript, hasGhosts: boolean): void {
  const about = 'A ghost is a named agent that remembers, works on a schedule and writes mail.'
  transcript.add(banner([['Ghosts', 'bold']], [[about, 'dim']]))
  if (hasGhosts) return
  transcript.say('There is none yet. Give the first a name and, if you like, say who it is:', [
    ['/spawn researcher You read papers and keep notes on them', 'cyan'],
  ])
}
