<script>
  import { onDestroy } from 'svelte'
  import { client, settings } from './connect.js'

  const room = client.join(settings.id, { viewing: 'billing' })
  const { others } = room
  const editing = room.viewers({ viewing: 'billing', activity: 'editing' })
  onDestroy(room.leave)
</script>

<p id="names">{#each $others as peer (peer.id)}{peer.name}{/each}</p>
<p id="editing">{#if $editing.count}{$editing.count} editing{/if}</p>
<button onclick={() => room.setActivity('editing')}>Edit</button>
