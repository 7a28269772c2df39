"""Reads the cameras and the nodes' settings as they are on the frame being rendered."""

from collections.abc import Sequence

from bpy.types import ID, Depsgraph, NodeTree, Object, Scene

from ...errors import DefocalError
from ...worker.specs import Optics
from ..node import camera
from ..node.camera import CameraState, NodeState
from ..node.graph import Feed
from .pinhole import others_change_frames


class Lenses:
    def __init__(self, scene: Scene, feeds: Sequence[Feed] = ()) -> None:
        self._scene = scene
        self.camera_override: Object | None = None  # a scene strip's, or a viewport's Local Camera
        self._scenes = {feed.camera_scene for feed in feeds}
        # By group. A node is known by its tree and its name, as the user may delete it meanwhile.
        self._nodes = {f.node.node_tree: (f.node.id_data, f.node.name) for f in feeds}
        self._camera_states: dict[Scene, CameraState] = {}
        self._node_states: dict[NodeTree, NodeState] = {}
        self._before: object = None

    def datablocks(self) -> list[ID]:
        """What a depsgraph must hold to give all lenses."""
        hosts = {self._scene if t.is_embedded_data else t for t, _ in self._nodes.values()}
        cameras = [each for scene in self._scenes for each in camera.scene_cameras(scene)]
        return [*self._nodes, *hosts, *cameras, *filter(None, [self.camera_override])]

    def camera(self, scene: Scene) -> Object | None:
        return (scene == self._scene and self.camera_override) or scene.camera

    def start_frame(self) -> None:
        self._camera_states, self._node_states, self._before = {}, {}, self._unevaluated()

    def read(self, depsgraph: Depsgraph, only: Scene | None = None) -> None:
        """The first reading of a frame counts: later ones are steps of its motion blur."""
        for scene in self._scenes - self._camera_states.keys():
            if only in (None, scene):
                chosen = self.camera(scene)
                evaluated = chosen and chosen.evaluated_get(depsgraph)
                self._camera_states[scene] = camera.read_camera(self._scene, evaluated)
        for tree, (host, name) in self._nodes.items():
            group, host = tree.evaluated_get(depsgraph), host.evaluated_get(depsgraph)
            if group.is_evaluated and host.is_evaluated and name in host.nodes:
                self._node_states.setdefault(tree, camera.read_node(group, host.nodes[name]))

    def need_depsgraph(self) -> bool:
        """Whether the scenes' own depsgraphs have not given every lens."""
        if self._unevaluated() != self._before:  # edited after the scene was evaluated
            self._camera_states, self._node_states = {}, {}
        read = len(self._camera_states) + len(self._node_states)
        return read < len(self._scenes) + len(self._nodes)

    def optics(self, feed: Feed) -> Optics:
        tree = feed.node.node_tree
        return camera.optics(*self.states(feed.camera_scene, tree), tree)

    def states(self, scene: Scene, tree: NodeTree) -> tuple[CameraState, NodeState]:
        """Of the camera of `scene`, and of the node whose group is `tree`."""
        if tree not in self._node_states or scene not in self._camera_states:
            raise DefocalError("the node was added, renamed or relinked during the render")
        return self._camera_states[scene], self._node_states[tree]

    def _unevaluated(self) -> object:
        """Whatever another frame handler could change about the lens."""
        if not others_change_frames():
            return None
        cameras = {each for scene in self._scenes for each in camera.scene_cameras(scene)}
        moving = cameras | {each.data.dof.focus_object for each in cameras} - {None}
        nodes = {tree: host.nodes.get(name) for tree, (host, name) in self._nodes.items()}
        return (
            {each: camera.read_camera(self._scene, each) for each in cameras},
            {thing: thing.matrix_basis.copy() for thing in moving},
            [node and camera.read_node(tree, node) for tree, node in nodes.items()],
        )
