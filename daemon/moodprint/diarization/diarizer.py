"""Publishing clusters as speakers: ids, labels, names, the user's merges, and revisions."""

from moodprint.diarization.calibration import Calibration, ClusteringThresholds, load_calibration
from moodprint.diarization.embedding import SpeakerEmbedding
from moodprint.diarization.identification import SpeakerIdentifier
from moodprint.diarization.online_clustering import OnlineSpeakerClustering, SpeakerCluster, TurnRecord
from moodprint.errors import MoodprintError
from moodprint.events import Revision, Speaker
from moodprint.io.sanitize import validate_name
from moodprint.settings import Settings

MIN_RECLUSTERING_TURNS, MAX_RECLUSTERING_TURNS = 4, 64  # between two runs; it grows with the session
MAX_REMOVED_IDS = 1024  # merged or evicted ids that commands still accept

type SpeakerUpdates = list[Speaker | Revision]
"""In publication order. A `Revision.target` is a turn number."""


def get_speaker_id(cluster: SpeakerCluster) -> str:
    return f"s{cluster.number}"


def get_speaker_name(cluster: SpeakerCluster) -> str:
    return cluster.user_name or cluster.enrolled_name or f"Speaker {cluster.number}"


def build_speaker_event(cluster: SpeakerCluster) -> Speaker:
    merged_into = get_speaker_id(cluster.merged_into) if cluster.merged_into else None
    return Speaker(get_speaker_id(cluster), get_speaker_name(cluster), merged_into)


class Diarizer:
    """The speakers of one session. Embeddings stay in memory, and no id or label is used twice."""

    def __init__(
        self,
        settings: Settings,
        has_lookahead: bool = False,
        identifier: SpeakerIdentifier | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        """With `has_lookahead`, the caller adds later turns before it publishes a turn."""
        self._calibration, self._has_lookahead = calibration or load_calibration(), has_lookahead
        self._clustering = OnlineSpeakerClustering(settings, self._calibration)
        self._identifier = identifier
        self._clusters_by_id: dict[str, SpeakerCluster] = {}
        self._speaker_count = self._reclustered_turn_count = 0

    def add_turn(self, embedding: SpeakerEmbedding, channel: int = 0) -> TurnRecord:
        return self._clustering.add_turn(embedding, channel)

    def publish_turn(self, record: TurnRecord) -> tuple[str, SpeakerUpdates]:
        """Return the speaker id of `record`, and the events that must precede its turn event."""
        interval = min(max(record.number // 8, MIN_RECLUSTERING_TURNS), MAX_RECLUSTERING_TURNS)
        updates: SpeakerUpdates = []
        if record.number - self._reclustered_turn_count >= (1 if self._has_lookahead else interval):
            updates = self._recluster(
                self._calibration.file if self._has_lookahead else self._calibration.live
            )
        record.published_cluster = record.cluster.find_root()
        updates += self._announce_speakers([record.published_cluster])
        return get_speaker_id(record.published_cluster), updates

    def finish(self) -> SpeakerUpdates:
        """Cluster the whole session. Turns that are still unpublished can be published afterwards."""
        return self._recluster(
            self._calibration.file if self._has_lookahead else self._calibration.live_final
        )

    def match_burst(self, embedding: SpeakerEmbedding, channel: int = 0) -> str | None:
        """Return the published speaker whose burst this is, if any. A burst changes no cluster."""
        candidates = [c for c in self._clustering.clusters if c.channel == channel and c.number]
        cluster, is_match = self._clustering.find_nearest_cluster(embedding, candidates)
        return get_speaker_id(cluster.find_root()) if cluster and is_match else None

    def get_turn_speakers(self) -> dict[int, str]:
        """Return the current speaker id of each published turn in the history, by turn number."""
        return {
            record.number: get_speaker_id(record.published_cluster.find_root())
            for record in self._clustering.history
            if record.published_cluster
        }

    def rename_speaker(self, speaker: str, name: str) -> SpeakerUpdates:
        cluster = self._get_cluster(speaker).find_root()
        cluster.user_name = validate_name(name)
        self._clustering.lock_cluster(cluster)
        return [build_speaker_event(cluster)]

    def merge_speakers(self, speaker: str, into: str) -> SpeakerUpdates:
        source, target = self._get_cluster(speaker).find_root(), self._get_cluster(into).find_root()
        if source is target:
            return []
        self._clustering.lock_cluster(source)
        self._clustering.lock_cluster(target)
        source.merged_into = target
        return [build_speaker_event(source)]

    def unmerge_speaker(self, speaker: str) -> SpeakerUpdates:
        cluster = self._get_cluster(speaker)
        if not (cluster.merged_into and cluster.is_locked):
            raise MoodprintError(f"{get_speaker_name(cluster)} was not merged by the user")
        cluster.merged_into = None
        return [build_speaker_event(cluster), *self._revise_turns()]

    def _get_cluster(self, speaker: str) -> SpeakerCluster:
        if speaker not in self._clusters_by_id:
            raise MoodprintError(f"there is no speaker {speaker!r} in this session")
        return self._clusters_by_id[speaker]

    def _recluster(self, thresholds: ClusteringThresholds) -> SpeakerUpdates:
        self._reclustered_turn_count = self._clustering.turn_count
        merged_clusters = self._clustering.recluster_history(thresholds)
        removed_ids = [key for key, c in self._clusters_by_id.items() if c not in self._clustering.clusters]
        for speaker in removed_ids[:-MAX_REMOVED_IDS]:
            del self._clusters_by_id[speaker]
        return [*(build_speaker_event(c) for c in merged_clusters if c.number), *self._revise_turns()]

    def _revise_turns(self) -> SpeakerUpdates:
        moves = [
            (record, record.cluster.find_root())
            for record in self._clustering.history
            if record.published_cluster
            and record.published_cluster.find_root() is not record.cluster.find_root()
        ]
        updates = self._announce_speakers([cluster for _, cluster in moves])
        for record, cluster in moves:
            record.published_cluster = cluster
            updates.append(Revision(record.number, "model", speaker=get_speaker_id(cluster)))
        return updates

    def _announce_speakers(self, clusters: list[SpeakerCluster]) -> SpeakerUpdates:
        """Give an id to each of `clusters` that has none. Return their events, and those of changed names."""
        changed = []
        for cluster in clusters:
            if cluster.number is None:
                cluster.number = self._speaker_count = self._speaker_count + 1
                self._clusters_by_id[get_speaker_id(cluster)] = cluster
                changed.append(cluster)
        if self._identifier:
            speakers = [c for c in self._clustering.clusters if c.number and not c.merged_into]
            unnamed = [cluster for cluster in speakers if not cluster.user_name]
            names = self._identifier.identify_speakers(
                [cluster.statistics for cluster in unnamed], {cluster.user_name for cluster in speakers}
            )
            for cluster, name in zip(unnamed, names, strict=True):
                if name != cluster.enrolled_name:
                    cluster.enrolled_name = name
                    changed.append(cluster)
        return [build_speaker_event(cluster) for cluster in dict.fromkeys(changed)]
