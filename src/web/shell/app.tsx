import { type ReactNode, useEffect } from 'react'
import type { KeyInfo } from '../../protocol/project-api.js'
import { SIGN_IN_PREFIX } from '../../protocol/sandbox-names.js'
import { KeyContext } from '../api/caller.js'
import { refusal, token } from '../api/client.js'
import { queries, useGet } from '../api/queries.js'
import { follow } from '../live/feed.js'
import { listener } from '../live/news.js'
import { useStore } from '../live/store.js'
import { Loaded, Waiting } from '../ui/states.js'
import { Shell } from './shell.js'
import { followLink, isSigningIn, SignIn } from './sign-in.js'

void followLink()
addEventListener('hashchange', followLink)
// Nothing that one caller has read is shown to the next.
token.subscribe(() => {
  queries.clear()
  if (token.get()) refusal.set(undefined)
})

export function App(): ReactNode {
  const [bearer, isWaiting] = [useStore(token), useStore(isSigningIn)]
  if (isWaiting) return <Waiting>Signing in</Waiting>
  return bearer ? <SignedIn key={bearer} isOwner={bearer.startsWith(SIGN_IN_PREFIX)} /> : <SignIn />
}

function SignedIn({ isOwner }: { isOwner: boolean }): ReactNode {
  const key = useGet<KeyInfo>(isOwner ? undefined : '/key')
  useEffect(() => {
    const over = new AbortController()
    void follow(listener, over.signal)
    return () => over.abort()
  }, [])
  if (isOwner) return <Shell />
  return (
    <Loaded from={key}>
      {(info) => (
        <KeyContext value={info}>
          <Shell />
        </KeyContext>
      )}
    </Loaded>
  )
}
