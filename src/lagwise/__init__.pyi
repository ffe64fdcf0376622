# A line here makes a name public. For a model, it is also the registration for the command line and the store.
from .errors import InputError as InputError
from .errors import LagwiseError as LagwiseError
from .errors import MissingExtraError as MissingExtraError
from .models.baselines import Naive as Naive
from .models.contract import Model as Model
from .models.fit import Fit as Fit
from .models.forecast import Forecast as Forecast
