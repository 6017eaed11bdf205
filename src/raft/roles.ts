import { assert } from "../platform/assert.ts";
import type { Random } from "../platform/random.ts";
import { Election, handlePreVote, handleVote } from "./election/election.ts";
import { ElectionTimer } from "./election/election-timer.ts";
import type { SnapshotPoint } from "./entry.ts";
import { handleAppend, handleCommitNotice, handleRecovered, handleSnapshot } from "./follower.ts";
import { Leadership } from "./leader/leadership.ts";
import type { MemberId } from "./membership.ts";
import type { Append, CommitNotice, ControlMessage, Message, Recovered, VoteRequest } from "./message.ts";
import type { HardState } from "./ready.ts";
import type { Replica } from "./replica.ts";

/** A learner, and a member that is not in the group, is a follower that never campaigns. */
export type Role = "follower" | "preCandidate" | "candidate" | "leader";

/** Moves a member between its roles as ticks pass and messages come, and hands each message to the role it is for. */
export class Roles<C> {
  readonly #replica: Replica<C>;
  readonly #timer: ElectionTimer;
  /** The leader of the current term, if one is known. On the leader it is its own id. */
  #leader: MemberId | undefined;
  /** Set on a candidate or pre-candidate. `#leader` and `#leadership` are then undefined. */
  #election: Election<C> | undefined;
  /** Set on the leader only. */
  #leadership: Leadership<C> | undefined;
  /** Whether this follower has obeyed a `sleep` notice, and so runs no election timer until something wakes it. */
  #toldToSleep: boolean = false;

  constructor(replica: Replica<C>, random: Random) {
    this.#replica = replica;
    this.#timer = new ElectionTimer(random, replica.limits.electionTicks);
  }

  get role(): Role {
    if (this.#leadership !== undefined) return "leader";
    if (this.#election === undefined) return "follower";
    return this.#election.kind === "vote" ? "candidate" : "preCandidate";
  }

  get leader(): MemberId | undefined {
    return this.#leader;
  }

  get leadership(): Leadership<C> | undefined {
    return this.#leadership;
  }

  get asleep(): boolean {
    if (this.#leadership !== undefined) return this.#leadership.asleep;
    return this.#leader === undefined ? !this.#replica.mayCampaign : this.#toldToSleep;
  }

  tick(): void {
    if (this.asleep) return;
    if (this.#leadership !== undefined) {
      this.#leadership.tick();
      this.checkQuorum();
    } else if (this.#election?.awaitsOwnVote) {
      // The vote requests go out only once the candidate's own vote is stored. A new round would wait for the same
      // sync.
    } else if (this.#timer.tick()) {
      this.#follow(undefined);
      this.campaign();
    } else {
      this.#wakeSilentLeader();
    }
  }

  wake(): void {
    this.#toldToSleep = false;
    this.#leadership?.wake();
  }

  campaign(): void {
    if (this.#leadership !== undefined || !this.#replica.mayCampaign) return;
    this.#timer.backOff();
    this.#startElection("preVote");
  }

  forgetLeader(): void {
    this.wake();
    if (this.#leadership !== undefined) return;
    this.#leader = undefined;
    if (this.#election?.kind !== "vote") this.#timer.hurry();
  }

  checkQuorum(): void {
    if (this.#leadership?.hasQuorum === false) this.stepDown();
  }

  stepDown(): void {
    this.#follow(undefined);
    this.#timer.awaitSilence();
  }

  stored(hardState: HardState): void {
    this.#election?.stored(hardState);
    this.#concludeElection();
  }

  step(message: Message<C>): void {
    if (message.kind === "preVote") {
      this.#handlePreVote(message);
    } else if (message.kind === "preVoteReply" && message.granted) {
      this.#election?.count(message);
      this.#concludeElection();
    } else if (this.#joinTerm(message.term)) {
      this.#stepInTerm(message);
    } else if (message.kind === "append" || message.kind === "heartbeat" || message.kind === "sleep") {
      this.#replica.sendControl("staleTerm", message.from);
    }
  }

  restore(from: MemberId, term: number, point: SnapshotPoint): boolean {
    if (!this.#joinTerm(term)) {
      this.#replica.sendControl("staleTerm", from);
      return false;
    }
    this.#heardFromLeader(from);
    return handleSnapshot(this.#replica, from, point);
  }

  /** Enters `term` if it is later than the current one. Returns false if it is earlier. */
  #joinTerm(term: number): boolean {
    if (term > this.#replica.term) {
      this.#replica.enterTerm(term);
      this.stepDown();
    }
    return term === this.#replica.term;
  }

  #stepInTerm(message: Message<C>): void {
    switch (message.kind) {
      case "append":
      case "heartbeat":
      case "commit":
      case "sleep":
      case "recovered":
      case "takeOver":
        this.#heardFromLeader(message.from);
        if (this.#replica.log.isBlank) this.#replica.sendControl("snapshotRequest", message.from);
        else this.#stepFollower(message);
        break;
      case "appendAccepted":
      case "appendRejected":
      case "heartbeatReply":
      case "snapshotRequest":
        this.#leadership?.takeReply(message);
        break;
      case "wake":
        this.#leadership?.showLeaderTo(message.from);
        break;
      case "vote":
        if (handleVote(this.#replica, message, this.#leader !== undefined)) this.stepDown();
        break;
      case "voteReply":
        this.#election?.count(message);
        this.#concludeElection();
        break;
      default:
      // A refused pre-vote or a `staleTerm` matters only for its term, which `step` has handled.
    }
  }

  #stepFollower(message: Append<C> | CommitNotice | Recovered | ControlMessage): void {
    const replica = this.#replica;
    switch (message.kind) {
      case "append":
        handleAppend(replica, message);
        break;
      case "heartbeat":
      case "commit":
      case "sleep":
        this.#toldToSleep = handleCommitNotice(replica, message);
        break;
      case "recovered":
        handleRecovered(replica, message);
        break;
      case "takeOver":
        // The pre-vote is skipped, because the others still have a leader and would refuse it. A recovering member must
        // not skip it: it may have forgotten that it led the next term already, and would lead it a second time.
        if (replica.mayCampaign && !replica.isRecovering) this.#startElection("vote");
        break;
    }
  }

  #handlePreVote(request: VoteRequest): void {
    const replica = this.#replica;
    // A leader that asks about a later term has stepped down or restarted.
    if (request.from === this.#leader && request.term > replica.term) this.stepDown();
    const isLeaderFresh = this.#leader !== undefined && this.#timer.elapsedTicks < replica.limits.electionTicks;
    const granted = handlePreVote(replica, request, this.#leadership !== undefined || isLeaderFresh);
    // Two members that ask at the same moment would both be told yes and then split the vote, so one gives way.
    if (granted && this.#election?.kind === "preVote" && request.from < replica.id) this.#follow(undefined);
    this.#toldToSleep = false;
    this.#leadership?.showLeaderTo(request.from);
  }

  /**
   * A follower that is awake while its leader sleeps hears no heartbeats. It asks for one from the second missed
   * heartbeat on, well before it would campaign.
   */
  #wakeSilentLeader(): void {
    const silentHeartbeats = this.#timer.elapsedTicks / this.#replica.limits.heartbeatTicks;
    if (this.#leader === undefined || silentHeartbeats < 2 || !Number.isInteger(silentHeartbeats)) return;
    this.#replica.sendControl("wake", this.#leader);
  }

  #heardFromLeader(leader: MemberId): void {
    assert((this.#leader ?? leader) === leader, "a term has one leader");
    this.#follow(leader);
    this.#timer.forgetRetries();
    this.#timer.awaitSilence();
  }

  #follow(leader: MemberId | undefined): void {
    this.#leader = leader;
    this.#election = undefined;
    this.#leadership = undefined;
    this.#toldToSleep = false;
  }

  #startElection(kind: VoteRequest["kind"]): void {
    this.#follow(undefined);
    this.#election = new Election(this.#replica, kind);
    this.#timer.awaitVotes();
    this.#concludeElection();
  }

  #concludeElection(): void {
    if (!this.#election?.isWon) return;
    if (this.#election.kind === "preVote") {
      this.#startElection("vote");
    } else {
      this.#follow(this.#replica.id);
      this.#timer.forgetRetries();
      this.#leadership = new Leadership(this.#replica);
    }
  }
}
