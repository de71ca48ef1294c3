// What each piece of news makes stale.
import type { News } from '../../protocol/ghosts/feed-api.js'
import type { RunningTurn } from '../../protocol/turn-api.js'
import { path } from '../api/client.js'
import { queries, refresh } from '../api/queries.js'
import { openLogs } from '../transcript/log.js'
import { announce } from './attention.js'
import type { Listener } from './feed.js'

export const listener: Listener = {
  onConnected() {
    void refresh('*')
    for (const log of openLogs) log.catchUp()
  },
  onNews(news) {
    if (news.type === 'event') for (const log of openLogs) log.receive(news.event)
    const paths = staleAfter(news)
    if (paths.length > 0) void refresh(...paths)
    announce(news)
  },
}

function staleAfter(news: News): string[] {
  switch (news.type) {
    case 'state':
      return []
    case 'ghost':
    case 'ghost.removed':
      return ['/ghosts', '/trash']
    case 'message':
      return [path`/ghosts/${news.ghost}/messages*`, path`/ghosts/${news.ghost}/sessions`]
    case 'approval':
    case 'approval.closed':
      return ['/approvals']
    case 'mail':
      return ['/mail*']
    case 'run':
    case 'schedules':
      return [path`/ghosts/${news.ghost}/schedules`, path`/ghosts/${news.ghost}/runs*`]
    case 'sessions':
      return ['/ghosts', path`/ghosts/${news.ghost}/sessions`]
    case 'vault':
      return [path`/ghosts/${news.ghost}/vault/*`]
    case 'event': {
      const { kind, sessionId, turn } = news.event
      if (news.ghost) return []
      if (kind === 'done') return ['/turns', '/sessions', path`/sessions/${sessionId}/*`]
      const running = queries.getQueryData<RunningTurn[]>(['/turns'])?.find((one) => one.sessionId === sessionId)
      if (running?.turn !== turn) return ['/turns', '/sessions', path`/sessions/${sessionId}/turns`]
      return kind === 'approval' || running.approvals.length > 0 ? ['/turns'] : []
    }
  }
}
