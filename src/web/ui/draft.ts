import { useState } from 'react'

/** What has been typed and not yet sent or saved. It outlasts a change of view and a reload. */
export function useDraft<Draft = string>(name: string): [Draft | undefined, (draft: Draft | undefined) => void] {
  const key = `hutch.draft ${name}`
  const [draft, setDraft] = useState<Draft | undefined>(
    () => JSON.parse(sessionStorage.getItem(key) ?? 'null') ?? undefined,
  )
  function keep(next: Draft | undefined): void {
    setDraft(next)
    sessionStorage.removeItem(key)
    try {
      if (next !== undefined) sessionStorage.setItem(key, JSON.stringify(next))
    } catch {
      // One that is too large for the browser's store is still in the page.
    }
  }
  return [draft, keep]
}
